#!/bin/sh
# Known effects in real noise, from the example data:  planted.sh spectra|months|stations
# Prints  shape,estimator,error,least squares' error,share of the peak,covered  for each trial.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

data=$here/../../../man/examples/data formula='y(u) ~ x' columns=1
[ "$1" != stations ] || formula='y(u, v) ~ x' columns=1,2

# The noise, as rows of  curve,u,v,y  in the order of the curves.
case $1 in
spectra)
    awk -F, -v OFS=, 'NR > 1 { for (j = 5; j <= NF; j++) print NR, j - 4, 0, $j }' "$data/tecator.csv"
    ;;
months)
    awk -F, -v OFS=, 'NR % 10 == 2 { for (j = 4; j <= NF; j++) print NR, j - 3, 0, $j }' "$data/weather.csv"
    ;;
stations)
    awk -F, -v OFS=, 'NR == FNR { place[$1] = $2 "," $3; next } FNR > 1 { print $2, place[$1], $10 }' \
        "$data/stations.csv" "$data/weather.csv" | sort -s -t, -k 1,1n
    ;;
esac | grep -v NA > noise.csv

for seed in $(seq "$REPEATS"); do
    for shape in peak bump patch alike none; do
        awk -v seed="$seed" -v shape=$shape -f "$here/plant.awk" noise.csv
        cut -d, -f "$columns" truth.csv > at.csv
        for criterion in reml gcv; do
            fmtr-fit -q -c $criterion -o model.npz "$formula" data.csv
            fmtr-coef -I 0.95 -S -T x -a at.csv -o found.csv model.npz
            paste -d, truth.csv found.csv | awk -F, -v OFS=, -v head="$shape,$criterion" '
                NR == 1 { covered = 1; next }
                { ours += ($9 - $3)^2; theirs += ($4 - $3)^2; covered *= $11 <= $3 && $3 <= $12 }
                $5 { kept = $9 / $3 }
                END { print head, ours, theirs, kept, covered }'
        done
    done
done
