#!/usr/bin/env bats
# What the tuner and the hold-out promise of both models.

load helpers

# scores: each basis's best score in fmtr-gcv's table, under the given names.
scores() {
    awk -F, -v names="$1" 'NR == 1 { for (j = 1; j <= NF; j++) at[$j] = j; split(names, name, " "); next }
        !seen[$at["basis"]]++ { printf "%s %.9g\n", name[$at["basis"]], $at["score"] }' | sort
}

@test "the order of -b changes no score" {
    fmtr-basis -t bspline -k 5 -p from=1,to=12 -o small.npz
    fmtr-basis -t bspline -k 11 -p from=1,to=12 -o large.npz
    for model in '-c cv tmax()~elevation' '-c cv -l huber elevation~tmax()'; do
        read -ra words <<< "$model"
        fmtr-gcv -b small.npz -b large.npz "${words[@]}" "$DATA/climate.csv" | scores 'small large' > one
        fmtr-gcv -b large.npz -b small.npz "${words[@]}" "$DATA/climate.csv" | scores 'large small' > other
        [ "$(wc -l < one)" -eq 2 ]
        cmp one other
    done
}

@test "a published split is held out both ways, as two separate fits would be" {
    awk '{ print (NR == 1 ? "train" : NR <= 173) "," $0 }' "$DATA/tecator.csv" > split.csv
    head -n 173 split.csv > train.csv
    sed 2,173d split.csv > test.csv
    for criterion in cv:train gcv; do
        fmtr-gcv -O -c cv:train -c "$criterion" 'fat ~ nir()' split.csv |
            awk -F, 'NR == 1 || $3 == 0 { print NR == 1 ? "fat" : $5 }' > found
        fmtr-fit -c "${criterion%:*}" 'fat ~ nir()' train.csv | fmtr-predict - test.csv | awk -F, '{ print $NF }' > expected
        same_table 1e-6 found expected
    done
}

@test "-O never answers with nothing but NA" {
    fmtr-gcv -O -c gcv -G year -p eta1=1 'precipitation ~ tmax() | year' "$DATA/weather.csv" > found
    [ "$(grep -c NA found)" -eq 0 ]
    refused 1 'whole tasks or levels' fmtr-gcv -O -c cv:year -p eta1=1 'precipitation ~ tmax() | year' "$DATA/weather.csv"
    refused 1 'whole tasks or levels' fmtr-gcv -O -c cv:station -p lambda=1 'tmax() ~ station' \
        <(head -n 200 "$DATA/weather.csv")
}

@test "a table is refused under another scaling than it was tuned in" {
    for formula in 'latitude ~ tmax()' 'tmax() ~ latitude'; do
        fmtr-gcv -u "$formula" "$DATA/climate.csv" > raw.csv
        fmtr-gcv -c gcv "$formula" "$DATA/climate.csv" > scaled.csv
        refused 2 'tuned with -u' fmtr-fit -p @raw.csv "$formula" "$DATA/climate.csv"
        refused 2 'tuned without -u' fmtr-fit -u -p @scaled.csv "$formula" "$DATA/climate.csv"
        fmtr-fit -u -p @raw.csv "$formula" "$DATA/climate.csv" | fmtr-coef > found
        fmtr-fit -u "$formula" "$DATA/climate.csv" | fmtr-coef > expected
        same_table 1e-6 found expected
    done
}
