#!/bin/sh
# He, Ye and He, Proposition 2: gamma_k grows as k^(2q + 2d).
#
# The edf, sum_k 1 / (1 + eta1 gamma_k), counts the gamma_k below 1 / eta1.  So it grows as
# (1 / eta1)^(1 / (2q + 2d)), plus a constant that its steps along a logarithmic grid lack.
# shellcheck source=tests/papers/common.sh
. "$(dirname "$0")/common.sh"

for orders in 1:1 1:2 2:2; do
    q=${orders%:*} d=${orders#*:}
    simulate rank "tasks=1,rows=2000,test=0,points=401,q=$q"
    fmtr-basis -t bspline -k 100 -p "from=0,to=1,derivative=$d" -o basis.npz
    range=$(calculate "60^(-2 * ($q + $d)) \":\" 12^(-2 * ($q + $d))")
    fmtr-gcv -q -j 1 -u -b basis.npz -p "eta1=$range:8" -o path.csv 'y ~ x()' data.csv
    awk -F, 'NR == 1 { for (j = 1; j <= NF; j++) at[$j] = j; next }
        { print $at["edf"], $at["eta1"] }' path.csv | sort -g |
        awk 'NR > 1 { print 1 / $2, $1 - last } { last = $1 }' |
        record "q = $q; d = $d" "1 / (2 * $q + 2 * $d)" "1 / eta1" "step in edf"
done
