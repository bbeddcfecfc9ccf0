#!/usr/bin/env bats
# s(age) and s(x()), against mgcv and against the truth.

load helpers

# rows COUNT SEED NOISE: curves u + v t, with a response that is smooth in age and linear in the
# curve, and another that is a product of the curve's two coordinates.
rows() {
    awk -v count="$1" -v seed="$2" -v noise="$3" '
        function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
        BEGIN {
            srand(seed)
            print "age,site,aged,bent,0,1,2,3,4,5,6,7"
            for (i = 1; i <= count; i++) {
                age = 10 + 60 * rand(); u = normal(); v = normal()
                printf "%.4f,%s,%.5f,%.5f", age, substr("abcd", 1 + i % 4, 1),
                    sin(age / 10) + u + noise * normal(), u * v + noise * normal()
                for (t = 0; t < 8; t++) printf ",%.6f", u + v * (t - 3.5) / 3
                print ""
            }
        }'
}

# error COLUMN PREDICTIONS TABLE: the root mean square of the predictions less that column.
error() {
    paste -d, "$2" "$3" | awk -F, -v column="$(($1 + 1))" '
        NR > 1 { sum += ($1 - $column)^2 } END { print sqrt(sum / (NR - 1)) }'
}

@test "a scalar response's smooth and its errors are mgcv's" {
    rows 150 1 0.5 > rows.csv
    fmtr-fit -o model.npz 'aged ~ x() + s(age)' rows.csv
    fmtr-coef -I 0.95 -T 's(age)' model.npz > smooth.csv
    # shellcheck disable=SC2016 # R's own dollars
    Rscript -e 'd <- read.csv("rows.csv"); s <- read.csv("smooth.csv")
        fit <- mgcv::gam(aged ~ X0 + X7 + s(age, bs = "cr"), data = d, method = "REML")
        x <- predict(fit, data.frame(age = s$position, X0 = 0, X7 = 0), type = "lpmatrix")
        zero <- which.min(s$se)
        x <- sweep(x, 2, x[zero, ])
        se <- sqrt(rowSums(x %*% vcov(fit) * x))
        far <- abs(seq_along(se) - zero) > 10
        print(gap <- max(abs(s$estimate - s$estimate[zero] - x %*% coef(fit))))
        print(ratio <- range(s$se[far] / se[far]))
        print(edf <- c(as.numeric(commandArgs(TRUE)), summary(fit)$edf))
        stopifnot(abs(diff(edf)) < 0.5, nrow(s) == 101, gap < 0.04, ratio > 0.85, ratio < 1.2)' \
        "$(fact 'edf.s(age)' model.npz)"
    fmtr-coef -T 's(age)' -a 30,40 model.npz | grep -F 's(age),aged,40,'
}

@test "a smooth is penalised under each criterion, and with tasks and random terms" {
    rows 160 2 0.5 > rows.csv
    rows 100 3 0 > new.csv
    for fit in '-cgcv aged~x()+s(age)' '-ccv aged~x()+s(age)' '-u aged~x()+s(age)' \
        '-creml aged~x()+s(age)|site' '-creml aged~x()+s(age)+(x()|site)' '-creml aged~s(x())+s(age)'; do
        fmtr-fit "${fit% *}" "${fit#* }" rows.csv | fmtr-predict - new.csv | awk -F, '{ print $NF }' > found
        holds "$(error 3 found new.csv) < 0.3"
    done
    fmtr-fit -p 'eta1.s(age)=1e9' -p eta1.x=1e-3 'aged ~ x() + s(age)' rows.csv | fmtr-predict - new.csv > found
    fmtr-fit -p eta1=1e-3 'aged ~ x() + age' rows.csv | fmtr-predict - new.csv > line
    same_table 1e-5 found line
}

@test "-p takes the name of a smooth that holds an equals sign" {
    rows 60 8 0.5 > rows.csv
    fmtr-fit -p 'lambda=0,lambda.s(age, k = 5)=1e-3' -o model.npz 'x() ~ s(age, k = 5)' rows.csv
    fmtr-info model.npz | grep -xF '"lambda.s(age, k = 5)",0.001'
}

@test "a smooth is tested as one term, in both models" {
    rows 150 4 0.5 > rows.csv
    fmtr-test -n 199 'aged ~ x() + s(age)' rows.csv | awk -F, '$1 == "s(age)" && $3 < 0.01' | grep .
    [ "$(fmtr-test -n 19 'x() ~ s(age) + site' rows.csv | cut -d, -f1 | xargs)" = 'term s(age) site' ]
    fmtr-test -n 199 'bent ~ s(x())' rows.csv | awk -F, '$1 == "x" && $3 < 0.01' | grep .
}

@test "s(x()) finds what no slope can, and doubts a curve that is far from the rest" {
    rows 300 5 0.2 > rows.csv
    rows 100 6 0 > new.csv
    fmtr-fit -o model.npz 'bent ~ s(x())' rows.csv
    fmtr-predict model.npz new.csv > found
    holds "$(error 4 found new.csv) < 0.12"
    fmtr-fit 'bent ~ x()' rows.csv | fmtr-predict - new.csv > found
    holds "$(error 4 found new.csv) > 0.7"

    printf '%s\n' 0,1,2,3,4,5,6,7 0,0,0,0,0,0,0,0 900,900,900,900,900,900,900,900 |
        fmtr-predict -I 0.95 model.npz > found
    awk -F, 'NR > 1 { width[NR] = $3 - $2 } END { exit !(width[2] < 0.2 && width[3] > 10) }' found

    { head -n 1 rows.csv && sed 1d rows.csv | sort -r; } | fmtr-fit 'bent ~ s(x())' | fmtr-predict - new.csv > found
    fmtr-predict model.npz new.csv > expected
    same_table 1e-5 found expected
}

@test "the slope of s(x()) is a linear response's, and its model holds nothing for each row" {
    rows 503 7 0.1 > rows.csv
    fmtr-fit -o model.npz 'aged ~ s(x()) + s(age)' rows.csv
    fmtr-coef -T x model.npz |
        awk -F, 'NR > 1 { sum += $4 * ($3 == 0 || $3 == 7 ? 0.5 : 1) } END { print sum; exit (sum - 1)^2 > 0.01 }'
    /usr/bin/python3 -c 'import numpy
assert not [a for a in numpy.load("model.npz").values() if 503 in a.shape]'
}
