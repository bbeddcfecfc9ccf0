#!/bin/sh
# He, Ye and He, Table 2: the graph model's error, as each task's rows N grow (`rows`) and as the
# tasks M do (`tasks`).  K, eta1 and eta2 follow the table's powers.
#
# Here q = 1, d = nu = 2 and mu = 2, so tau = 5/2, iota = 3, r1 = 5/22 and r2 = 3/13.  The slopes
# have barely one derivative over the sphere, which is what the paper assumes.
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

# study M N NOISE.  The bandwidth shrinks nearly as fast as the paper allows.
study() {
    simulate graph "tasks=$1,rows=$2,test=0,noise=$3,smooth=1"
    fmtr-laplacian -q -t kernel -p "dim=2,h=$(calculate "log($1) / sqrt($1)")" -o graph.csv sites.csv
}

# regime SERIES THEORY X_NAME X K ETA1 ETA2
regime() {
    measure "$1" "$2" "$3" "$4" -u -g graph.csv -k "$(calculate "int($5 + 0.5)")" \
        -p "eta1=$(calculate "$6"),eta2=$(calculate "$7")"
}

by_rows() {
    for N in 30 100 300 1000; do
        study 30 $N 0.1
        regime "(i) weak; regression spline" -5/12 N $N "2.5 * $N^(1/6)" "1e-8 / $N" "0.1 * $N^(-5/6)"
        regime "(ii) weak; smoothing spline" -3/7 N $N 20 "3e-5 * $N^(-6/7)" "0.1 * $N^(-6/7)"
        measure "tuned" -3/7 N $N -g graph.csv -c gcv
        measure "learned" -3/7 N $N -g graph.csv
    done
}

by_tasks() {
    for M in 30 100 300 1000; do
        study $M 10 1
        n=$((M * 10))
        regime "(ii) weak; smoothing spline" 0 M $M 20 "1e-3 * 10^(-6/7)" "0.1 / $M"
        regime "(iii) strong; regression spline" -5/22 M $M "2.5 * $n^(1/11)" "1e-5 * $n^(-6/11)" "20 * $n^(-5/11)"
        regime "(v) strong; smoothing spline" -3/13 M $M 20 "1e-3 * $n^(-6/13)" "20 * $n^(-6/13)"
        measure "tuned" -3/13 M $M -g graph.csv -c gcv
        measure "learned" -3/13 M $M -g graph.csv
    done
    # Too few tasks for their rows, so that the graph penalty's bias is most of the error.
    for M in 25 50 100 200; do
        study $M 500 0.1
        n=$((M * 500))
        regime "(iv) few tasks; regression spline" -1/2 M $M "3 * $n^(1/11)" "1e-7 * $n^(-6/11)" "100 / $M"
        regime "(vi) few tasks; smoothing spline" -1/2 M $M 20 "3e-5 * $n^(-6/13)" "100 / $M"
    done
}

"by_$1"
