# shellcheck shell=sh
# What the studies share.  A study runs in a folder of its own, on the data of one SEED, and prints
# rows of  series,theory,seed,x name,x,y name,y  where the theory is that y grows as x^theory.

set -eu
export LC_ALL=C
: "${SEED:=1}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

calculate() {
    awk "BEGIN { print $1 }"
}

# simulate DESIGN PARAMETERS [SEED]
simulate() {
    fmtr-sim -s "${3:-$SEED}" -p "$2" -o . "$1"
}

# record SERIES THEORY X_NAME Y_NAME: prints the pairs "x y" on standard input as rows.
record() {
    awk -v OFS=, -v head="$1,$(calculate "$2"),$SEED,$3" -v y="$4" \
        '{ print head, $1, y, $2 } END { exit NR == 0 }'
}

# slope_error FIT_OPTION...: fits the first paper's model, and prints the tasks' mean error in its
# norm.  With covariance 1 + min(s, t), and F(t) the integral of f from t to 1, that is
# |f|^2 = F(0)^2 + the integral of F^2.
slope_error() {
    fmtr-fit -q -j 1 -o model.npz "$@" 'y ~ x() | task' data.csv
    fmtr-coef -T x -o slopes.csv model.npz
    awk -F, '$1 != "x" { next }
        FILENAME == "truth.csv" { truth[$2, $3] = $4; next }
        { gap[$2, points[$2]++] = $4 - truth[$2, $3] }
        END {
            for (task in points) {
                h = 1 / (points[task] - 1); tail = norm = 0
                for (j = points[task] - 1; j > 0; j--) {
                    step = h * (gap[task, j] + gap[task, j - 1]) / 2
                    norm += h * (tail + step / 2)^2; tail += step
                }
                sum += sqrt(tail^2 + norm); tasks++
            }
            print sum / tasks
        }' truth.csv slopes.csv
}

# measure SERIES THEORY X_NAME X FIT_OPTION...: records a fit's slope_error.
measure() {
    series=$1 theory=$2 name=$3 x=$4
    shift 4
    error=$(slope_error "$@")
    echo "$x $error" | record "$series" "$theory" "$name" error
}
