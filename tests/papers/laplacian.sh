#!/bin/sh
# He, Ye and He, Figure 2: on a sphere of dimension mu, the m-th eigenvalue of the kernel Laplacian
# of 4,000 random points grows as m^(2/mu).
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

for sphere in 2:0.2 3:0.4 4:0.55; do
    mu=${sphere%:*} h=${sphere#*:}
    simulate graph "tasks=4000,rows=0,test=0,points=2,dim=$mu"
    fmtr-laplacian -q -t kernel -p "dim=$mu,h=$h" -o graph.csv sites.csv
    fmtr-basis -q -j 1 -t sobolev -k 100 -e -o spectrum.csv graph.csv
    awk -F, 'NR == 6 { fifth = $3 } NR >= 6 { print NR - 1, $3 / fifth }' spectrum.csv |
        record "mu = $mu" "2 / $mu" m "eigenvalue over the fifth"
done
