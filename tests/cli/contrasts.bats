#!/usr/bin/env bats
# fmtr-coef -C, and terms within interactions, against least squares by hand.

load helpers

# A balanced study of three levels by two, whose curves have the cell's mean plus noise of mean 0.
study() {
    awk 'BEGIN {
        print "g,s,y,1,2,3,4"
        split("a b c", g); split("1 3 8", level)
        for (i = 0; i < 36; i++) {
            k = i % 3 + 1; male = int(i / 3) % 2; noise = int(i / 6) - 2.5
            mean = level[k] + male * 2 * k
            printf "%s,%s,%f", g[k], male ? "m" : "f", mean + sin(i * i)
            for (j = 1; j <= 4; j++) printf ",%f", mean + noise * cos(j * k + male)
            print ""
        }
    }' > data.csv
}

# effect ARGUMENT...: the terms that fmtr-coef writes for the model, with their first estimates.
effect() {
    fmtr-coef "$@" model.npz | awk -F, 'NR > 1 && !seen[$1]++ { printf "%s=%.4f;", $1, $4 }'
}

@test "a contrast is its combination of coefficients, and comes last" {
    study
    fmtr-fit -p lambda=0 -o model.npz 'x() ~ g' data.csv
    [ "$(effect -C 'gc - gb')" = '(Intercept)=2.0000;gb=3.0000;gc=9.0000;gc - gb=6.0000;' ]
    local text="(gb + \`gc\`) / 2 - ga"
    [ "$(effect -C "$text" -T "$text")" = "$text=6.0000;" ]
    [ "$(effect -C '(Intercept) + 2 * gb' -T '(Intercept) + 2 * gb')" = '(Intercept) + 2 * gb=8.0000;' ]
    [ "$(effect -C g -T g)" = 'gb - ga=3.0000;gc - ga=9.0000;gc - gb=6.0000;' ]
    refused 2 '"gd" is no coefficient' fmtr-coef -C 'gd - gb' model.npz
    refused 2 'reference level' fmtr-coef -C 'ga + gb' model.npz
    refused 2 'not linear' fmtr-coef -C 'gb * gc' model.npz
    refused 2 'no combination' fmtr-coef -C 'gb - gb' model.npz
}

@test "a contrast has the interval that another reference level gives, in both models" {
    study
    for formula in 'x() ~ @' 'y ~ x() + @'; do
        fmtr-fit -c gcv "${formula/@/g}" data.csv | fmtr-coef -I 0.95 -C g -T 'gc - gb' | cut -d, -f2- > found
        fmtr-fit -c gcv "${formula/@/relevel(g, \"b\")}" data.csv | fmtr-coef -I 0.95 |
            awk -F, -v OFS=, 'NR == 1 { sub(/^term,/, ""); print } sub(/^.*\)c",/, "")' > expected
        same_table 1e-5 found expected
    done
}

@test "the simultaneous intervals of a factor's pairs hold together" {
    study
    fmtr-fit -c gcv -o model.npz 'y ~ x() + g' data.csv
    fmtr-coef -I 0.95 -S -C g -T 'gc - gb' model.npz | cut -d, -f-7 > found
    fmtr-coef -I "$(awk 'BEGIN { printf "%.15f", 0.95 ^ (1 / 3) }')" -C g -T 'gc - gb' model.npz |
        cut -d, -f-7 > expected
    same_table 1e-9 found expected
}

@test "a term within an interaction is drawn at the mean of the others, and a coefficient as in R" {
    study
    fmtr-fit -p lambda=0 -o model.npz 'x() ~ g * s' data.csv
    [ "$(effect -T s)" = 'sm at the mean=4.0000;' ]
    [ "$(effect -T sm)" = 'sm=2.0000;' ]
    [ "$(effect -T g)" = 'gb at the mean=3.0000;gc at the mean=9.0000;' ]
    [ "$(effect -C g -T 'gc - gb at the mean')" = 'gc - gb at the mean=6.0000;' ]
}
