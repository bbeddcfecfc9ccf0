#!/usr/bin/env bats
# Scalar responses with shared effects and random terms, and several responses for each task.

load helpers

SHARED='y ~ x() + height + (x() | task)'

# The columns are task, y, event, height and then the curve.  Height belongs to the task.
simulate() {
    fmtr-sim -p "tasks=${1:-20},rows=12,points=21" -o . graph
    for file in data test; do
        awk -F, -v OFS=, 'NR == 1 { $4 = "height" } NR > 1 { $4 = substr($1, 2) % 5; $2 += $4 } 1' \
            $file.csv > "high-$file.csv"
    done
}

# error MODEL: the mean squared error on the test rows.
error() {
    fmtr-predict "$1" high-test.csv | awk -F, '{ print $NF }' | paste -d, - high-test.csv |
        awk -F, 'NR > 1 { sum += ($1 - $3) ^ 2 } END { print sum / (NR - 1) }'
}

@test "sites share a slope and a covariate, and beat both separate and pooled fits" {
    simulate 40
    fmtr-laplacian sites.csv > graph.csv
    fmtr-fit "$SHARED" high-data.csv > shared.npz
    fmtr-fit -g graph.csv "$SHARED" high-data.csv > graph.npz
    fmtr-fit 'y ~ x() | task' high-data.csv > apart.npz
    fmtr-fit 'y ~ x() + task' high-data.csv > pooled.npz
    holds "$(error shared.npz) < $(error apart.npz) && $(error shared.npz) < $(error pooled.npz)"
    holds "$(error graph.npz) < $(error shared.npz)"
    fmtr-coef -I 0.99 -T height shared.npz > height.csv
    [ "$(wc -l < height.csv)" -eq 2 ]
    holds "$(awk -F, 'NR == 2 { print $6 " < 1 && 1 < " $7 }' height.csv)"
    [ "$(fmtr-coef -T x shared.npz | wc -l)" -eq $((1 + 41 * 21)) ]
}

@test "a new site gets the shared effects, a note and a wider interval" {
    simulate
    fmtr-fit "$SHARED" high-data.csv > model.npz
    cut -d, -f2- high-test.csv | fmtr-predict -I 0.95 model.npz > population.csv
    sed '2,$s/^t/u/' high-test.csv | fmtr-predict -I 0.95 model.npz > new.csv 2> notes
    grep -q 'have a new task' notes
    paste -d, population.csv new.csv | awk -F, 'NR > 1 && ($1 != $4 || $6 <= $3) { exit 1 }'
}

@test "the table of a search reproduces the fit, and folds can be held out" {
    simulate
    fmtr-gcv "$SHARED" high-data.csv > table.csv
    fmtr-fit "$SHARED" high-data.csv | fmtr-coef > tuned.csv
    fmtr-fit -p @table.csv "$SHARED" high-data.csv | fmtr-coef > fixed.csv
    same_table 1e-6 fixed.csv tuned.csv
    [ "$(fmtr-gcv -O -c cv:2 "$SHARED" high-data.csv | grep -vc NA)" -eq 241 ]
}

@test "a model holds no group's own level" {
    for tasks in 50 500; do
        simulate $tasks
        fmtr-fit -p eta1=1e-4 'y ~ x() + (1 | task)' high-data.csv > $tasks.npz
    done
    [ "$(wc -c < 500.npz)" -eq "$(wc -c < 50.npz)" ]
}

@test "a variance that cannot be identified is refused by name" {
    simulate
    awk -F, -v OFS=, '{ print $0, NR == 1 ? "row,all,twin" : NR ",a,z" $1 }' high-data.csv > more.csv
    refused 1 'each group of "row" has one row' fmtr-fit 'y ~ x() + (1 | row)' more.csv
    refused 1 '"all" has one group' fmtr-fit 'y ~ x() + (1 | all)' more.csv
    refused 1 'each "task" its own (Intercept)' fmtr-fit 'y ~ x() + task + (1 | task)' more.csv
    refused 1 '"height" is constant within each "task"' fmtr-fit 'y ~ x() + (height | task)' more.csv
    refused 1 'the same groups' fmtr-fit 'y ~ x() + (1 | task) + (1 | twin)' more.csv
    refused 2 'shared event' fmtr-fit 'y ~ x() + (event + x() | task)' more.csv
    refused 2 'need a likelihood' fmtr-fit -l huber 'y ~ x() + (1 | task)' more.csv
}

@test "several responses for each task are those fitted one by one" {
    simulate 5
    fmtr-laplacian sites.csv > graph.csv
    local fit=(-u -g graph.csv -p 'eta1=1e-3,eta2=0.5' -c gcv)
    fmtr-fit "${fit[@]}" -l gaussian,poisson 'y + event ~ x() | task' data.csv |
        fmtr-predict - test.csv > both.csv
    fmtr-fit "${fit[@]}" 'y ~ x() | task' data.csv | fmtr-predict - test.csv > y.csv
    fmtr-fit "${fit[@]}" -l poisson 'event ~ x() | task' data.csv | fmtr-predict - test.csv |
        cut -d, -f2 | paste -d, y.csv - > each.csv
    same_table 1e-6 both.csv each.csv
    fmtr-fit 'y + signal ~ x() | task' data.csv | fmtr-coef -I 0.95 | grep -c '^x,signal:t2,.*[0-9],0.95,pointwise$'
    fmtr-gcv -O -c cv:2 'y + signal ~ x() | task' data.csv | grep -c 'y:t2'
}

@test "the worked example carries a calibration to a second instrument" {
    MAKEFLAGS='' make -f "$ROOT/man/examples/transfer/Makefile"
    holds "$(cut -d, -f2 shared) < 0.9 * $(cut -d, -f2 new)"
    holds "$(cut -d, -f2 shared) < 0.5 * $(cut -d, -f2 old)"
}
