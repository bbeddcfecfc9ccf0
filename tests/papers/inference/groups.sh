#!/bin/sh
# Repeated curves in few, unequal groups:  groups.sh SUBJECTS VARIANT
# A third of the subjects have ten visits and the others two or three, and every third is `treated`.
# Subjects differ in level and in slope, and treated ones are twice as noisy.  No term has an effect.
# The variants are `level`, the default model, which lacks the slopes; `slopes`, which has them;
# `gaps`, where each curve lacks a stretch; and `sparse`, where it is seen at four random points.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

subjects=$1 variant=$2 formula='y(u) ~ treated * years'
[ "$variant" != slopes ] || formula="$formula + (1 + years | subject)"

trial() {
    awk -v seed="$1" -v subjects="$subjects" -v variant="$variant" -v OFS=, '
        function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand()) }
        function draw(curve,  k) { for (k = 0; k < 6; k++) curve[k] = normal() / (1 + k) }
        function at(curve, u,  k, sum) {
            for (k = 0; k < 6; k++) sum += curve[k] * cos(3.141593 * k * u)
            return sum
        }
        BEGIN {
            srand(seed)
            print "id,subject,treated,years,u,y"
            for (s = 0; s < subjects; s++) {
                draw(level); draw(slope); treated = s % 3 == 0
                for (v = 0; v < (s < subjects / 3 ? 10 : 2 + s % 2); v++) {
                    draw(own); years = 3 * rand(); gap = variant == "gaps" ? 1.2 * rand() - 0.2 : 2
                    for (j = 0; j < (variant == "sparse" ? 4 : 31); j++) {
                        u = variant == "sparse" ? rand() : j / 30
                        y = at(level, u) + 0.3 * years * at(slope, u)
                        y += (1 + treated) * (0.4 * at(own, u) + 0.2 * normal())
                        if (u < gap || u > gap + 0.2) print s "-" v, s, treated, years, u, y
                    }
                }
            }
        }' > data.csv
    fmtr-fit -q -o model.npz "$formula" data.csv
    for term in treated years treated:years; do
        bands -a 0.1:0.9:25 -T "$term"
    done
    awk -F, -v OFS=, '$1 != "term" { print $1, $2, $3, 0 }' fmtr.pointwise > truth.csv
}

repeat ''
