#!/bin/sh
# Scalars on curves:  scalars.sh SIM_DESIGN SIM_PARAMETERS [VARIANT...]
# Judges the slopes, and the intervals for the mean at new curves.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

design=$1 parameters=$2
shift 2
variants=$*

# rewrite ACTION: applies awk to each row, in which `row` counts within the task.
rewrite() {
    awk -F, -v OFS=, -v seed="$seed" 'NR == 1 { srand(seed); print $0, "group"; next }
        { row = ++rows[$1]; task += row == 1; error = $2 - $4 }'"$1" data.csv > varied.csv
    mv varied.csv data.csv
}

# shellcheck disable=SC2016
trial() {
    fmtr-sim -s "$1" -p "$parameters" -o . "$design"
    response=y
    set --
    for variant in $variants; do
        case $variant in
        rank) set -- "$@" -r 2 ;;
        auto) set -- "$@" -r auto ;;
        binomial) set -- "$@" -l binomial && response=event ;;
        median) set -- "$@" -l quantile:0.5 ;;
        decile) # the signal becomes the ninth decile
            set -- "$@" -l quantile:0.9
            rewrite '{ $2 -= 0.3 * 1.28155; print $0, row }' ;;
        noisy) # the tasks' deviations are 1/2, 1 and 2 times the usual
            rewrite '{ $2 = $4 + error * 2^(task % 3 - 1); print $0, row }' ;;
        replicas) # each curve has three responses, with a correlation of 0.75
            set -- "$@" -G group
            rewrite '{ for (i = 0; i < 3; i++) {
                $2 = $4 + error + 0.6 * (rand() - 0.5); print $0, NR } }' ;;
        shocks) # the tasks' n-th rows share half of their errors' variance
            set -- "$@" -G group
            rewrite 'task == 1 {
                    shock[row] = sqrt(-0.18 * log(1 - rand())) * cos(6.283185 * rand()) }
                { $2 += shock[row]; print $0, row }' ;;
        esac
    done
    if [ "$design" = graph ]; then
        fmtr-laplacian -q -o graph.csv sites.csv
        set -- "$@" -g graph.csv
    fi
    fmtr-fit -q -o model.npz "$@" "$response ~ x() | task" data.csv
    bands -T x
    fmtr-predict -q -L -I 0.95 -o means.csv model.npz test.csv
    awk -F, -v OFS=, 'NR > 1 { print "mean", $1, NR, $4 }' test.csv >> truth.csv
    awk -F, -v OFS=, 'NR > 1 { print "mean", $1, NR, $2, "", $3, $4 }' means.csv >> fmtr.pointwise
}

repeat ''
