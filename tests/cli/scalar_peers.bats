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

# agrees_with_lme4 NAME TOLERANCE FIT_ARGUMENT...: and so do the variances.
agrees_with_lme4() {
    agrees "$1" "$2" -G none "${@:3}"
    while read -r key value; do
        holds "($(fact "$key" model.npz) - $value) ^ 2 < $2 ^ 2"
    done < "$BATS_FILE_TMPDIR/$1.sd"
}

@test "random slopes, nested and crossed groups are lme4's" {
    agrees_with_lme4 slopes 0.005 'grouped ~ x() + z + (1 + z | ward)'
    agrees_with_lme4 nested 0.005 'nested ~ x() + z + (1 | ward/bed)'
    agrees_with_lme4 crossed 0.005 -w trials 'crossed ~ x() + z + (1 | ward) + (1 | day)'
}

@test "a binary mixed model is near lme4's, whose likelihood is not restricted" {
    agrees_with_lme4 cured 0.1 -l binomial 'cured ~ x() + z + (1 | day)'
}

@test "a mixed model's jackknife is clubSandwich's CR3" {
    agrees robust 0.005 -G ward 'grouped ~ x() + z + (1 | ward)'
}
