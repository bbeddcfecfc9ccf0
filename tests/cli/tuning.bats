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
