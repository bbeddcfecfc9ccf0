#!/usr/bin/env bats
# The default prior of scalar responses: what it learns, and what must not mislead it.
# shellcheck disable=SC2016 # awk programs

load helpers

# rewrite PROGRAM FILE: runs awk on the rows below the header.
rewrite() {
    awk -F, -v OFS=, -v CONVFMT=%.10g "BEGIN { srand(1) } NR > 1 { $1 } 1" "$2"
}

# error COLUMN FIT_ARGUMENT...: the root mean square of the last prediction less a column of test.csv.
error() {
    fmtr-fit -q "${@:2}" | fmtr-predict -L - test.csv | awk -F, '{ print $NF }' | paste -d, - test.csv |
        awk -F, -v j="$1" 'NR > 1 { sum += ($1 - $(j + 1)) ^ 2 } END { print sqrt(sum / (NR - 1)) }'
}

# Real spectra, and as fat a narrow band's height over its shoulders.
plant_band() {
    rewrite '$2 = 1e3 * (2 * $45 - $43 - $47) + 0.05 * (rand() - 0.5)' "$DATA/tecator.csv" > all.csv
    awk 'NR % 3 == 1' all.csv > train.csv
    awk 'NR % 3 != 1 || NR == 1' all.csv > test.csv
}

@test "a narrow band is found at the data's own resolution, under any continuous loss" {
    plant_band
    fixed=$(error 2 -c gcv 'fat ~ nir()' train.csv)
    holds "$(error 2 'fat ~ nir()' train.csv) < 0.5 * $fixed"
    rewrite 'if (NR == 2) $2 = 1e9' train.csv > wild.csv
    holds "$(error 2 -l huber 'fat ~ nir()' wild.csv) < 0.7 * $fixed"
    holds "$(error 2 -l quantile:0.5 'fat ~ nir()' wild.csv) < 0.7 * $fixed"
}

@test "a smooth slope stays smooth" {
    for seed in 1 2 3 4 5 6; do
        fmtr-sim -s $seed -p tasks=1,rows=100,points=41 -o . rank
        for criterion in reml gcv; do
            fmtr-fit -c $criterion 'y ~ x()' data.csv | fmtr-coef -T x |
                paste -d, - <(grep -v Intercept truth.csv) | sed 1d >> $criterion.csv
        done
    done
    squares() { awk -F, '{ sum += ($4 - $8) ^ 2 } END { print sum }' "$1"; }
    holds "$(squares reml.csv) < 1.5 * $(squares gcv.csv)"
}

@test "the table reproduces the fit, and eta1 asks for the basis's own penalty" {
    fmtr-sim -p tasks=6,rows=30,points=21 -o . graph
    fmtr-laplacian -q sites.csv > graph.csv
    slopes() { fmtr-fit "$@" 'y ~ x() | task' data.csv | fmtr-coef; }
    for options in '' '-g graph.csv' '-r auto' '-P l2:identity' '-l quantile:0.7'; do
        # shellcheck disable=SC2086
        set -- $options
        fmtr-gcv "$@" 'y ~ x() | task' data.csv > table.csv
        head -1 table.csv | grep ridge
        same_table 1e-5 <(slopes "$@" -p @table.csv) <(slopes "$@")
    done
    same_table 1e-12 <(slopes -p eta1=1e-4) <(slopes -c gcv -p eta1=1e-4)
    refused 2 '"ridge"' fmtr-fit -c gcv -p ridge=1 'y ~ x() | task' data.csv
}

@test "a curve of noise costs little" {
    local with=0 without=0
    for seed in 1 2 3 4 5 6; do
        fmtr-sim -s $seed -p tasks=1,rows=120,points=21,noise=0.1 -o . rank
        for file in data test; do
            awk -F, -v OFS=, -v seed=$seed 'BEGIN { srand(seed) }
                NR == 1 { for (j = 5; j <= NF; j++) { more = more ",junk_" j; $j = "x_" $j } }
                NR > 1 { more = ""; for (j = 5; j <= NF; j++) more = more "," 100 * rand() }
                { print $0 more }' $file.csv > wider.csv
            mv wider.csv $file.csv
        done
        with+=" + $(error 4 'y ~ x() + junk()' data.csv)"
        without+=" + $(error 4 'y ~ x()' data.csv)"
    done
    holds "$with < 1.3 * ($without)"
}

@test "copies of a row, in one group, are no further evidence" {
    fmtr-sim -p tasks=1,rows=30,points=41 -o . rank
    awk -F, -v OFS=, 'NR > 1 { $3 = NR; print; print; print } 1' data.csv > copies.csv
    holds "$(error 4 -G event 'y ~ x()' copies.csv) < 1.3 * $(error 4 'y ~ x()' data.csv)"
}

@test "responses that share a spectrum keep their own sizes" {
    fmtr-sim -p tasks=1,rows=100,points=21,noise=0.02 -o . rank
    rewrite '$3 = rand()' data.csv > junk.csv
    holds "$(error 4 'event + y ~ x()' junk.csv) < 1.3 * $(error 4 'y ~ x()' junk.csv)"
}

@test "the order of rows and the names of many tasks change nothing" {
    fmtr-sim -p tasks=300,rows=20,points=11,test=1 -o . rank
    rewrite '$1 = (substr($1, 2) * 7) % 307' data.csv > renamed.csv
    (head -1 renamed.csv && sed 1d renamed.csv | sort -t, -k2,2g) > shuffled.csv
    fitted() { fmtr-fit 'y ~ x() | task' "$1" | fmtr-predict - "$2" | cut -d, -f2; }
    same_table 1e-6 <(fitted shuffled.csv renamed.csv) <(fitted data.csv data.csv)
}

@test "classes that the curves all but separate keep their slope" {
    rewrite '$2 = $2 > 20' "$DATA/tecator.csv" > all.csv
    awk 'NR % 3 != 0' all.csv > train.csv
    awk 'NR % 3 == 0 || NR == 1' all.csv > test.csv
    wrong=$(fmtr-fit -l binomial 'fat ~ nir()' train.csv | fmtr-predict - test.csv |
        awk -F, '{ print $NF }' | paste -d, - test.csv |
        awk -F, 'NR > 1 { wrong += ($1 > 0.5) != $3 } END { print wrong / (NR - 1) }')
    holds "$wrong < 0.06"
}

@test "oversampled curves get two splines for three points, and noisy ones for each" {
    fmtr-fit 'fat ~ nir()' "$DATA/tecator.csv" | fmtr-coef > found
    fmtr-fit -k 66 'fat ~ nir()' "$DATA/tecator.csv" | fmtr-coef | cmp - found
    awk -F, -v OFS=, 'NR > 1 { for (j = 5; j <= NF; j++) $j += 0.01 * sin(NR * j * j) } 1' \
        "$DATA/tecator.csv" > noisy.csv
    fmtr-fit 'fat ~ nir()' noisy.csv | fmtr-coef > found
    fmtr-fit -k 100 'fat ~ nir()' noisy.csv | fmtr-coef | cmp - found
}
