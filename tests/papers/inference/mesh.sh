#!/bin/sh
# Faces of 250 vertices on fourteen covariates:  mesh.sh SIM_PARAMETERS
# Three are judged: ancestry1, whose effect is local; age:weight, whose effect is faint; and null.
# A trial is slow, so there are a quarter as many.
# shellcheck source=tests/papers/inference/common.sh
. "$(dirname "$0")/common.sh"

parameters=$1,points=250 terms="ancestry1 age:weight null"
REPEATS=$(((REPEATS + 3) / 4))
fmtr-sim -p "$parameters" -o . shapes
fmtr-basis -q -o basis.npz face.obj

trial() {
    fmtr-sim -s "$1" -p "$parameters" -o . shapes
    awk -F, -v OFS=, '$1 == "ancestry1" || $1 == "age:weight"
        $1 == "ancestry1" { print "null", $2, $3, 0 }' truth.csv > judged.csv
    mv judged.csv truth.csv
    set -- -b ../basis.npz -m shape=faces.npy "$(cat formula.txt) + null" people.csv
    fmtr-fit -q -o model.npz "$@"
    for term in $terms; do
        bands -T "$term"
    done
    tests "$terms" "$@"
    rm model.npz
}

repeat mesh
