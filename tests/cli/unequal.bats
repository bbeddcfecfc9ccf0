#!/usr/bin/env bats
# Scalar responses whose errors are unequal or shared, and what their models give away.

load helpers

# The curve says nothing, so z's coefficient is a difference of two means.  One row in eight has
# z = 1, and errors of +-$1 where the others have +-1.
two_groups() {
    awk -v spread="$1" 'BEGIN {
        print "y,z,x_1,x_2,x_3,x_4"
        for (i = 0; i < 400; i++) {
            z = i < 50
            k = int(i / 2)
            print (i % 2 ? 1 : -1) * (z ? spread : 1) "," z "," sin(k) "," sin(2 * k) "," \
                sin(3 * k) "," cos(k)
        }
    }'
}

se_of_z() {
    fmtr-fit 'y ~ x() + z' | fmtr-coef -I 0.95 -T z | awk -F, 'NR == 2 { print $5 }'
}

@test "a noisy minority gets Welch's standard error, and a quiet one the pooled" {
    holds "($(two_groups 5 | se_of_z) / sqrt(25 / 49 + 1 / 349) - 1) ^ 2 < 0.02 ^ 2"
    holds "($(two_groups 0.2 | se_of_z) / sqrt(352 / 398 * (1 / 50 + 1 / 350)) - 1) ^ 2 < 0.02 ^ 2"
}

@test "sites that share their dates need a term for the date" {
    local model='precipitation ~ tmax() + (1 | station)'
    refused 1 'add (1 | year)' fmtr-fit "$model" "$DATA/weather.csv"
    fmtr-fit "$model + (1 | year)" "$DATA/weather.csv" > both.npz
    fmtr-fit -G station "$model" "$DATA/weather.csv" > told.npz
    sed 1s/station/subject/ "$DATA/weather.csv" | fmtr-fit "${model/station/subject}" > people.npz
    same_table 1e-9 <(fmtr-coef people.npz) <(fmtr-coef told.npz)
}

@test "the sandwich of few rows has too few directions to be solved for their curves" {
    head -n 41 "$DATA/tecator.csv" | fmtr-fit -l huber 'fat ~ nir()' > model.npz
    /usr/bin/python3 -c '
import numpy
model = numpy.load("model.npz")
for name in "covariance", "band":
    assert model[name + ".basis"].shape[0] - model[name + ".tail"].shape[1] <= 20'
}

@test "a note says when coefficients belong to people" {
    head -n 200 "$DATA/weather.csv" | sed 1s/station/subject/ > people.csv
    for right in 'tmax() + subject' 'tmax() | subject' 'tmax() + (tmax() | subject)'; do
        fmtr-fit "precipitation ~ $right" people.csv 2> notes > model.npz
        grep 'levels of "subject" each belong to one person' notes
    done
    fmtr-fit 'precipitation ~ tmax() + (1 | subject)' people.csv 2> notes > model.npz
    fmtr-fit 'precipitation ~ tmax() | station' "$DATA/weather.csv" 2>> notes > model.npz
    run ! grep reveals notes
}

@test "no sound row is said to dominate joined responses" {
    fmtr-fit -r 2 'fat + water + protein ~ nir()' "$DATA/tecator.csv" 2> notes > model.npz
    run ! grep dominates notes
}
