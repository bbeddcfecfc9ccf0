# shellcheck shell=sh
# What the studies share.  A study defines `trial SEED`, which leaves in the current folder
# truth.csv and the answers that score.awk reads, and then calls `repeat`.

set -eu
export LC_ALL=C OMP_NUM_THREADS=1
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# bands COEF_OPTION...: adds to the answers what model.npz gives.
bands() {
    fmtr-coef -I 0.95 "$@" model.npz >> fmtr.pointwise
    fmtr-coef -I 0.95 -S "$@" model.npz >> fmtr.simultaneous
}

# tests "TERM..." TEST_ARGUMENT...: each term's p-value, and the least in the maps of some, which
# are given the option in `smoothing`.
tests() {
    terms=$1
    shift
    fmtr-test -q -n 99 "$@" | cut -d, -f 1,3 > fmtr.test
    for term in $terms; do
        fmtr-test -q -n 99 ${smoothing:+"$smoothing"} -T "$term" -o map.csv "$@"
        awk -F, -v term="$term" 'NR == 2 || $3 < p { p = $3 } END { print term "," p }' map.csv
    done > fmtr.map
}

# repeat PEER_JOB: the job may be empty.  R starts once, and goes through all the trials' folders.
repeat() {
    job=${RSCRIPT:+$1}
    for seed in $(seq "$REPEATS"); do
        mkdir "$seed"
        cd "$seed"
        trial "$seed"
        awk -f "$here/score.awk" truth.csv fmtr.*
        cd ..
        [ -n "$job" ] || rm -r "$seed"
    done
    [ -n "$job" ] || return 0
    "$RSCRIPT" "$here/peers.R" "$job" "$REPEATS"
    for seed in $(seq "$REPEATS"); do
        [ ! -d "$seed/peers" ] || awk -f "$here/score.awk" "$seed/truth.csv" "$seed"/peers/*
    done
}
