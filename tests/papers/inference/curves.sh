#!/bin/sh
# A curve on three covariates:  curves.sh SIM_PARAMETERS
# The effect of x is strong, and null has none.  Every other subject is `treated`, which adds a bump
# whose height falls as the root of the number of subjects, so that it is always hard to see.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

parameters=$1 formula='y(u) ~ x + treated + null'
case $parameters in
*scatter=1*) positions=0.02:0.98:49 smoothing=-plambda=0.001 ;;
*) positions=0:1:51 ;;
esac

trial() {
    fmtr-sim -s "$1" -p "$parameters" -o sim matern
    awk -F, -v OFS=, -v subjects="$(tail -n 1 sim/data.csv | cut -d, -f 2 | tr -dc 0-9)" '
        function bump(u) { return 3 / sqrt(subjects) * exp(-((u - 0.6) / 0.15)^2) }
        NR == 1 { print $0, "treated" > "data.csv"; next }
        NR == FNR { treated = $2 ~ /[13579]$/; $6 += treated * bump($5) }
        NR == FNR { print $0, treated > "data.csv"; next }
        FNR > 1 { print; print "treated", $2, $3, bump($3); print "null", $2, $3, 0 }
    ' sim/data.csv sim/truth.csv > truth.csv
    fmtr-fit -q -o model.npz "$formula" data.csv
    bands -a $positions
    tests "treated null" "$formula" data.csv
}

repeat curves
