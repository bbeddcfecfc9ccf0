#!/usr/bin/env bats
# A file that any release saved still opens, and says what it said then.

load helpers

@test "saved models, bases and summaries give the answers that they gave" {
    for file in "$ROOT"/tests/fixtures/*/*.npz; do
        echo "$file"
        (cd "${file%/*}" && sh ../answers.sh "${file##*/}") > found
        same_table 1e-7 found "${file%.npz}.out"
        fmtr-info "$file" | grep '^kind,'
    done
}

@test "saved models predict what they predicted" {
    for file in "$ROOT"/tests/fixtures/*/model-*.npz; do
        echo "$file"
        head -n 4 "${file%/*}/rows.csv" | fmtr-predict -I 0.9 "$file" > found
        same_table 1e-7 found "${file%.npz}.predicted"
    done
}
