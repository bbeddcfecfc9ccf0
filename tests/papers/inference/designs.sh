#!/bin/sh
# The level and power of fmtr-test in one of designs.awk's designs:  designs.sh DESIGN
# Prints a line of percentages.  Power is measured on a quarter of the trials.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

design=$1 maps=
case $design in
scalar | people) set -- 'y ~ x() + z' ;;
binary) set -- -l binomial 'y ~ x() + z' ;;
counts) set -- -l poisson 'y ~ x() + z' ;;
median) set -- -l quantile:0.5 'y ~ x() + z' ;;
tasks) set -- 'y ~ x() + z | task' ;;
paired) set -- 'y() ~ x + z + subject' && maps=yes ;;
*) set -- 'y() ~ x + z' && maps=yes ;;
esac

for effect in 0 1; do
    for seed in $(seq $((effect ? (REPEATS + 3) / 4 : REPEATS))); do
        awk -v design="$design" -v seed="$seed" -v effect=$effect -f "$here/designs.awk" > data.csv
        echo "trial,$effect"
        fmtr-test -q -n 99 -s "$seed" "$@" data.csv
        for kind in ${maps:+-Tx -etfce -ecluster}; do
            fmtr-test -q -n 99 -s "$seed" -T x "$kind" "$@" data.csv
        done
    done
done > tables.csv

awk -F, -v design="$design" '
    $1 == "trial" { trials[effect = $2]++; kind = 0; next }
    $3 == "p" || $5 == "p" { column = $3 == "p" ? 3 : 5; kinds = ++kind; found = 0; next }
    !found && (kind > 1 || $1 == "x") && $column != "NA" && $column <= 0.05 {
        count[effect, kind] += found = 1
    }
    END {
        printf "%-8s", design
        for (effect = 0; effect < 2; effect++)
            for (kind = 1; kind <= 4; kind++)
                printf " %7s", (kind > kinds ? "-" : \
                    sprintf(effect ? "%.0f" : "%.1f", 100 * count[effect, kind] / trials[effect]))
        print ""
    }' tables.csv
