#!/usr/bin/env bats
# Every loss with every constraint, penalty and criterion, tuned on tiny data.

load helpers

# Tunes one weight under each combination, and asks for intervals.
combinations() {
    local loss=$1 response=$2 constraint penalty criterion
    fmtr-sim -p tasks=3,rows=40,test=2,points=9 -o . graph
    fmtr-laplacian sites.csv > graph.csv
    for constraint in "" "-r 1" "-M unit" "-M orthonormal"; do
        for penalty in "" "-g graph.csv -p eta1=1e-3" "-P l2:graph.csv -p eta1=1e-3"; do
            for criterion in gcv plain cv:3; do
                echo "$constraint $penalty $criterion"
                # shellcheck disable=SC2086
                fmtr-fit -k 5 -l "$loss" $constraint $penalty -c $criterion \
                    "$response ~ x() | task" data.csv > model.npz
            done
            fmtr-predict -I 0.9 model.npz test.csv > out.csv
            [[ $(< out.csv) != *NA* ]]
        done
    done
}

@test "gaussian" { combinations gaussian y; }
@test "binomial" { combinations binomial event; }
@test "poisson" { combinations poisson event; }
@test "quantile" { combinations quantile:0.7 y; }
@test "huber" { combinations huber y; }

@test "a loss for each response" {
    fmtr-sim -p tasks=1,rows=150,points=15 -o . graph
    fmtr-fit -l quantile:0.8,binomial -r 1 'y + event ~ x()' data.csv |
        fmtr-predict - data.csv | paste -d, - data.csv > both.csv
    holds "$(awk -F, 'NR > 1 { below += ($4 <= $1) / 150; gap += ($5 - $2) / 150 }
        END { print (below - 0.8) ^ 2 " < 1e-3 && " gap ^ 2 " < 1e-12" }' both.csv)"
}
