#!/usr/bin/env bats
# A file that any release saved still opens, and says what it said then.

load helpers

# as_then FILE: the columns that the saved table has; newer ones come after them.
as_then() {
    awk -F, -v OFS=, -v saved="$(awk -F, '{ print NF; exit }' "$1")" \
        'NR == 1 { newer = NF - saved } { NF -= newer; print }'
}

@test "saved models, bases and summaries give the answers that they gave" {
    for file in "$ROOT"/tests/fixtures/*/*.npz; do
        echo "$file"
        (cd "${file%/*}" && sh ../answers.sh "${file##*/}") | as_then "${file%.npz}.out" > found
        same_table 1e-7 found "${file%.npz}.out"
        fmtr-info "$file" | grep '^kind,'
    done
}

@test "saved models predict what they predicted" {
    for file in "$ROOT"/tests/fixtures/*/model-*.npz; do
        echo "$file"
        head -n 4 "$ROOT/tests/fixtures/1/rows.csv" | fmtr-predict -I 0.9 "$file" |
            as_then "${file%.npz}.predicted" > found
        same_table 1e-7 found "${file%.npz}.predicted"
    done
}

@test "saved models keep their simultaneous bands" {
    for answer in "$ROOT"/tests/fixtures/*/*.together; do
        fmtr-coef -I 0.95 -S "${answer%.*}.npz" | as_then "$answer" > found
        same_table 1e-7 found "$answer"
    done
}

@test "saved models judge new rows as they did" {
    head -n 4 "$ROOT/tests/fixtures/1/rows.csv" > rows.csv
    for answer in "$ROOT"/tests/fixtures/*/*.{new,checked}; do
        echo "$answer"
        tool=(fmtr-check)
        [[ $answer = *.checked ]] || tool=(fmtr-predict -I 0.9 -n)
        "${tool[@]}" "${answer%.*}.npz" rows.csv | as_then "$answer" > found
        same_table 1e-7 found "$answer"
    done
}

@test "a summary whose positions repeat is refused" {
    local saved=$ROOT/tests/fixtures/1
    /usr/bin/python3 -c 'import sys, numpy
members = {name: array.copy() for name, array in numpy.load(sys.argv[1]).items()}
members["function0.positions"][1] = 0
numpy.savez("forged.npz", **members)' "$saved/summary.npz"
    refused 1 'function0.positions' fmtr-fit -b "$saved/basis-bspline.npz" 'x() ~ g * a' forged.npz
}
