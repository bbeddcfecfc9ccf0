#!/usr/bin/env bats
# Scalar responses against R's packages, where the models coincide.

load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" && Rscript "$BATS_TEST_DIRNAME/scalar_peers.R"
}

# agrees NAME TOLERANCE FIT_ARGUMENT...: z has the estimate and standard error in R's NAME.csv.
agrees() {
    fmtr-fit -k 4 -p eta1=0 "${@:3}" "$BATS_FILE_TMPDIR/data.csv" > model.npz
    fmtr-coef -I 0.95 -T z model.npz | cut -d, -f4,5 > found.csv
    same_table "$2" found.csv "$BATS_FILE_TMPDIR/$1.csv"
}

@test "weights, binary responses and binomial trials are mgcv's" {
    agrees normal 1e-6 -w trials 'normal ~ x() + z'
    agrees binary 1e-3 -l binomial 'binary ~ x() + z'
    agrees even 1e-3 -l binomial -w trials 'even ~ x() + z'
    [ "$(fact dispersion model.npz)" = 1 ]
}

@test "overdispersed counts and proportions are mgcv's" {
    agrees share 1e-3 -l binomial -w trials 'share ~ x() + z'
    holds "($(fact dispersion model.npz) / $(cat "$BATS_FILE_TMPDIR/share.scale") - 1) ^ 2 < 1e-6"
    agrees count 1e-3 -l poisson 'count ~ x() + z'
    holds "($(fact dispersion model.npz) / $(cat "$BATS_FILE_TMPDIR/count.scale") - 1) ^ 2 < 1e-6"
}

@test "the sandwich of few unequal groups is clubSandwich's CR3" {
    agrees clusters 1e-6 -G ward 'grouped ~ x() + z'
}
