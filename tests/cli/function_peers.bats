#!/usr/bin/env bats
# Function responses against R's packages, where the models coincide.

load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" && Rscript "$BATS_TEST_DIRNAME/function_peers.R"
}

@test "bands at each point, with gaps and unequal groups, are clubSandwich's" {
    fmtr-fit -u -k 6 -p lambda=0 'y() ~ years + treated' "$BATS_FILE_TMPDIR/data.csv" |
        fmtr-coef -I 0.95 | cut -d, -f5-7 > found.csv
    same_table 1e-7 found.csv "$BATS_FILE_TMPDIR/robust.csv"
}

@test "random slopes within random levels are lme4's" {
    fmtr-fit -p lambda=0 -w w -o model.npz \
        'y() ~ years + treated + (1 + years | subject) + (1 | site)' "$BATS_FILE_TMPDIR/flat.csv"
    same_table 1e-5 <(fmtr-coef model.npz | cut -d, -f4) "$BATS_FILE_TMPDIR/fixed.csv"
    same_table 1e-4 <(fmtr-info model.npz | grep 'variance\|^key' | cut -d, -f2) \
        "$BATS_FILE_TMPDIR/components.csv"
    holds "$(fact 'covariance.subject.(Intercept).years' model.npz) != 0"
}

@test "the paper's estimator, with gaps, is mgcv's" {
    cd "$BATS_FILE_TMPDIR"
    fmtr-basis -t matrix -P penalty.csv basis.csv |
        fmtr-fit -u -b - -p lambda=0.01 'y() ~ years' data.csv | fmtr-coef | cut -d, -f4 > found.csv
    same_table 1e-7 found.csv smooth.csv
}
