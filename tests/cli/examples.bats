#!/usr/bin/env bats
# The worked examples, run from a copy as after installation, and the papers' workflow.

load helpers

# example NAME MAKE_ARGUMENT...
example() {
    [ -d installed ] || cp -R "$ROOT/man/examples" installed
    MAKEFLAGS='' make -f "installed/$1/Makefile" "${@:2}"
}

needs_pictures() {
    command -v fmtr-plot || skip "built without cairo"
}

@test "spectra: the report's errors are a third of each response's spread, or less" {
    needs_pictures
    example spectra
    awk -F, '$1 == "fat" && $3 < 4.2 || $1 == "water" && $3 < 3.3 || $1 == "protein" && $3 < 1 {
        good++ } END { exit good != 3 }' error.csv
    grep -E "fat +43 +$(awk -F, '$1 == "fat" { printf "%.3f", $3 }' error.csv)" report.txt
    holds "$(paste -d, new.csv predictions.csv | awk -F, 'NR > 1 && $107 <= $2 && $2 <= $108' | wc -l) >= 38"
    grep -q '>novelty<' test.svg
}

@test "hearing: an incoherent signal is easier at middling loudness, and older children do better" {
    needs_pictures
    example hearing
    awk -F, '$1 == 45 && $3 < 0.01 && $4 > 0 || $1 == 55 && $3 > 0.05' figure-4-map.csv | grep -c . | grep -x 2
    awk -F, '/60 - .*7,/ && $3 < 0.05' table-2-tests.csv | grep .
    grep -x groups,77 table-1-model.csv
    grep -q '>months = 60, coherent<' figure-3-ages.svg
    grep -q '>95% simultaneous band<' figure-2-effects.svg
}

@test "stations: the unobserved site's wet years are predicted to be wet" {
    needs_pictures
    example stations
    run -1 grep denver known.csv
    holds "$(awk -F, 'NR > 1 { n++; x += $2; y += $3; xx += $2^2; yy += $3^2; xy += $2 * $3 }
        END { print (n * xy - x * y) / sqrt((n * xx - x^2) * (n * yy - y^2)) }' unobserved.csv) > 0.3"
}

@test "curves: it is colder higher up, in every month" {
    needs_pictures
    example curves
    [ "$(awk -F, '$1 == "elevation" && $7 < 0' effects.csv | wc -l)" -eq 12 ]
    awk -F, '$1 == "elevation" && $3 < 0.01 { found = 1 } END { exit !found }' tests.csv
}

@test "faces: 25 kg fill the cheeks by about the true 4 mm" {
    needs_pictures
    example faces SUBJECTS=300 VERTICES=300 FUNCTIONS=40
    most=$(awk -F, 'NR == 1 { split($0, name) } $1 == "heavier" { for (j = 2; j <= NF; j++)
        if (name[j] ~ /outward/ && $j > most) most = $j } END { print most }' effects.csv)
    holds "$most > 3 && $most < 5"
    [ -s effects.png ] && [ -s sex.vtk ]
}

@test "shards: only a missing summary is redone, and the fit is the whole data's" {
    example shards -j 2 SHARDS=3 SUBJECTS=40
    rm part-2-of-3.npz
    example shards SHARDS=3 SUBJECTS=40 > again.txt
    [ "$(grep -c fmtr-reduce again.txt)" -eq 1 ]
    fmtr-coef model.npz > shards.csv
    fmtr-fit -b basis.npz -m shape=study/faces.npy 'shape() ~ sex * age + height + weight' \
        study/people.csv | fmtr-coef - > whole.csv
    same_table 1e-6 shards.csv whole.csv
}

@test "papers: an exponent and its standard error are those worked by hand" {
    printf 's,-1,%s,x,%s,y,%s\n' 1 1 1 1 10 0.1 2 1 1 2 10 0.001 > made-up.runs
    awk -f "$ROOT/tests/papers/rates.awk" made-up.runs | grep -E 'made-up +s +-1.297 +1.000 +-1.000'
}

@test "papers: coverage, width and level are those worked by hand" {
    printf '%s\n' x,a,0,1 x,a,1,1 x,b,0,1 x,b,1,1 > truth.csv
    printf '%s\n' x,a,0,1,,0,2 x,a,1,1,,0,2 x,b,0,1,,0,2 x,b,1,3,,2,4 |
        tee own.pointwise > own.simultaneous
    printf '%s\n' x,0.05 x,0.06 > own.test
    awk -f "$ROOT/tests/papers/inference/score.awk" truth.csv own.* > made-up.runs
    awk -f "$ROOT/tests/papers/inference/table.awk" made-up.runs |
        grep -E 'own +x +75 +2.00 +50 +2.00 +50 \(50\) +-$'
}
