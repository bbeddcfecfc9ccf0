#!/bin/sh
# A known slope in real curves and real noise:  slope.sh TABLE NOISE_COLUMN SLOPE
# SLOPE is an expression in t, from 0 to 1.  The noise is the column, shuffled, and scaled to a
# fifth of the signal's standard deviation.  Every third row is kept back, to judge the means.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

table=$here/../../../man/examples/data/$1 column=$2 slope=$3

# shellcheck disable=SC2016
trial() {
    awk -F, -v OFS=, -v CONVFMT=%.12g -v OFMT=%.12g -v seed="$1" -v column="$column" '
        function beta(at,    t) { t = (at - x[1]) / (x[points] - x[1]); return '"$slope"' }
        function spread(v,    i, sum, squares) {
            for (i = 1; i <= rows; i++) { sum += v[i]; squares += v[i] ^ 2 }
            mean = sum / rows
            return sqrt(squares / rows - mean ^ 2)
        }
        NR == 1 {
            for (j = 1; j <= NF; j++) {
                if ($j == column) source = j
                sub(/^tmax_/, "", $j)
                if ($j ~ /^[0-9.]+$/) { field[++points] = j; x[points] = $j; header = header OFS $j }
            }
            next
        }
        {   # by Simpson, for a curve that is linear between its points
            noise[++rows] = $source
            for (k = 1; k <= points; k++) curve[rows] = curve[rows] OFS $field[k]
            for (k = 1; k < points; k++)
                signal[rows] += (x[k + 1] - x[k]) / 6 * ($field[k] * beta(x[k]) + $field[k + 1] * \
                    beta(x[k + 1]) + 2 * ($field[k] + $field[k + 1]) * beta((x[k] + x[k + 1]) / 2))
        }
        END {
            srand(seed)
            for (i = rows; i > 1; i--) { j = 1 + int(rand() * i); e = noise[i]; noise[i] = noise[j]; noise[j] = e }
            size = spread(signal) / 5
            size /= spread(noise)
            print "y" header > "data.csv"; print "y" header > "test.csv"
            for (k = 1; k <= points; k++) print "x", "y", x[k], beta(x[k]) > "truth.csv"
            for (i = 1; i <= rows; i++)
                if ((i + seed) % 3) print (signal[i] + size * (noise[i] - mean)) curve[i] > "data.csv"
                else {
                    print signal[i] curve[i] > "test.csv"
                    print "mean", "y", ++kept, signal[i] > "truth.csv"
                }
        }' "$table"
    fmtr-fit -q -o model.npz 'y ~ x()' data.csv
    bands -T x
    fmtr-predict -q -I 0.95 -o means.csv model.npz test.csv
    awk -F, -v OFS=, 'NR > 1 { print "mean", "y", NR - 1, $1, "", $2, $3 }' means.csv >> fmtr.pointwise
}

repeat ''
