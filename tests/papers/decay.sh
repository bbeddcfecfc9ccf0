#!/bin/sh
# Reimherr, Sriperumbudur and Kang, Theorem 4.4: on a manifold of dimension d, the kernel of the
# Sobolev space of order r has eigenvalues that fall as k^(-2r/d).  A Matern kernel has r = nu + d/2.
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

# decay SERIES THEORY BASIS_ARGUMENT...
decay() {
    series=$1 theory=$2
    shift 2
    fmtr-basis -q -j 1 -e -o spectrum.csv "$@"
    awk -F, 'NR > 20 { print NR - 1, $2 }' spectrum.csv | record "$series" "$theory" k tau
}

seq 0 2000 | sed '1s/.*/u/' > line.csv
simulate shapes subjects=1,points=7150
simulate graph tasks=6000,rows=0,test=0,points=2,dim=3

decay "line; r = 2" -4 -t sobolev -k 200 -p r=2 line.csv
decay "face; r = 2" -2 -t sobolev -k 200 -p r=2 face.obj
decay "face; r = 3" -3 -t sobolev -k 200 -p r=3 face.obj
decay "3-sphere; r = 2" -4/3 -t sobolev -k 200 -p r=2 sites.csv
decay "line; Matern nu = 3/2" -4 -t matern -k 100 -p nu=1.5,rho=200 line.csv
decay "face; Matern nu = 3/2" -5/2 -t matern -k 200 -p nu=1.5,rho=100 face.obj
