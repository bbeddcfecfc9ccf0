#!/bin/sh
# He, Ye and He, Table 1: the reduced-rank model's error, as each task's rows N grow (`rows`) and as
# the tasks M do (`tasks`).  K and eta1 follow the table's powers of n = MN/R.
#
# Here q = 1 and d = 2, so iota = 3.  In (i) and (ii), nu = 2 and tau = 5/2.  In (iii) and (iv),
# nu = 1, tau = 3/2 and kappa = 5/2.
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

# regimes M N X_NAME X
regimes() {
    n=$(($1 * $2 / 2))
    sizes="tasks=$1,rows=$2,rank=2,test=0,points=101,noise=0.02"
    simulate rank "$sizes,nu=2"
    measure "(i) regression spline" -5/12 "$3" "$4" -u -r 2 \
        -k "$(calculate "int(3 * $n^(1/6) + 0.5)")" -p "eta1=$(calculate "1e-9 / $n")"
    measure "(ii) smoothing spline" -3/7 "$3" "$4" -u -r 2 \
        -k 40 -p "eta1=$(calculate "1e-6 * $n^(-6/7)")"
    measure "tuned" -3/7 "$3" "$4" -r 2 -c gcv
    measure "learned" -3/7 "$3" "$4" -r 2
    simulate rank "$sizes,nu=1"
    measure "(iii) regression spline; d > nu" -3/8 "$3" "$4" -u -r 2 \
        -k "$(calculate "int(2.5 * $n^(1/4) + 0.5)")" -p "eta1=$(calculate "1e-9 * $n^(-3/2)")"
    measure "(iv) smoothing spline; d > nu" -9/23 "$3" "$4" -u -r 2 \
        -k "$(calculate "int(3 * $n^(6/23) + 0.5)")" -p "eta1=$(calculate "1e-6 * $n^(-30/23)")"
}

case $1 in
rows) for N in 50 150 500 1500 5000; do regimes 4 $N N $N; done ;;
tasks) for M in 2 4 8 16 32 64; do regimes $M 100 M/R $((M / 2)); done ;;
esac
