#!/bin/sh
# Reimherr, Sriperumbudur and Kang, Section 5.2:  matern.sh SETTING grid|random
# The squared error against n, for each m, of the default, and with lambda, nu and rho tuned by gcv
# and by plain.  The theory's rate, (nm)^(-2h/(2h+1)) + 1/n, is 1/n once m > n^(1/2h), which
# is at most 3.5 here.
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

subjects="10 40 150" points="5 25 100" scatter=0
[ -z "${FULL:-}" ] || subjects="10 25 50 75 100 125 150" points="5 10 25 50 75 100"
[ "$2" = grid ] || scatter=1

simulate matern "setting=$1,subjects=1"
fmtr-basis -q -t matern -k 30 -o paper.npz nodes.csv
fmtr-basis -q -t matern -o default.npz nodes.csv

# Each setting has draws of its own.
for m in $points; do
    for n in $subjects; do
        simulate matern "setting=$1,scatter=$scatter,subjects=$n,points=$m" "$SEED$1$scatter"
        for criterion in reml gcv plain; do
            [ $criterion = reml ] && basis=default.npz || basis=paper.npz
            fmtr-fit -q -j 1 -c $criterion -b "$basis" -o model.npz "$(cat formula.txt)" data.csv
            fmtr-coef -a nodes.csv -o slope.csv model.npz
            paste -d, slope.csv truth.csv |
                awk -F, -v n="$n" 'NR > 1 { sum += ($4 - $8)^2 } END { print n, sum / (NR - 1) }' |
                record "m = $m; $criterion" -1 n "squared error"
        done
    done
done
