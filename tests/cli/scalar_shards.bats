#!/usr/bin/env bats
# Scalar responses from summaries.

load helpers

# More rows than filling is learnt from, in no order.  The response is column 4, and the curve starts at 7.
study() {
    fmtr-sim -p tasks=12,rows=100,points=21 -o . graph
    fmtr-laplacian sites.csv > graph.csv
    awk -v OFS=, '{ print (NR > 1 ? 1 + NR * 7919 % 1201 "," NR "," 1 + NR % 7 : "0,id,z"), $0 }' data.csv |
        sort -t, -k1,1n | cut -d, -f2- > rows.csv
    fmtr-basis -t bspline -k 8 -p from=0,to=1 -o basis.npz
}

# agree FORMULA TABLE [OPTION...]: three shards, given out of order, predict as the whole does.
agree() {
    for part in 1 2 3; do
        fmtr-reduce -b basis.npz -N $part/3 -o $part.npz "$1" "$2"
    done
    fmtr-fit -b basis.npz "${@:3}" "$1" "$2" | fmtr-predict -I 0.95 - "$2" > whole.csv
    fmtr-fit -b basis.npz "${@:3}" "$1" 3.npz 1.npz 2.npz | fmtr-predict -I 0.95 - "$2" > parts.csv
    same_table 1e-7 parts.csv whole.csv
}

long() {
    awk -F, -v OFS=, 'NR == 1 { print "id,task,y,t,x"; next }
        NR <= 241 { for (j = 7; j <= NF; j += 1 + NR % 2) print int(NR / 2), "t" NR % 2, $4, (j - 7) / 20, $j }' rows.csv
}

@test "shards give the whole's fit, whatever its options" {
    study
    agree 'y ~ x() | task' rows.csv -g graph.csv
    agree 'y ~ x() + log(z) | task' rows.csv -c cv:3
    agree 'exp(y) ~ x() + factor(z)' rows.csv -l huber
    fmtr-gcv -b basis.npz -c gcv -p eta1=1e-4 'exp(y) ~ x() + factor(z)' rows.csv > whole.csv
    fmtr-gcv -b basis.npz -c gcv -p eta1=1e-4 'exp(y) ~ x() + factor(z)' ./?.npz > parts.csv
    same_table 1e-9 parts.csv whole.csv
}

@test "gaps are filled from the curves of all shards" {
    study
    awk -F, -v OFS=, 'NR > 1 && NR % 9 == 0 { $9 = $10 = $NF = "" } NR % 50 == 0 { $4 = "" }
        NR == 77 { for (j = 7; j <= NF; j++) $j = "" } 1' rows.csv > gaps.csv
    agree 'y ~ x() | task' gaps.csv
}

@test "long data are shards too, and an id may be in two tasks" {
    study
    long > long.csv
    agree 'y ~ x(t) | task' long.csv
}

@test "a summary that is repeated, missing or of another study is refused" {
    study
    set -- -b basis.npz 'y ~ x() | task'
    for part in 1 2; do
        fmtr-reduce -N $part/2 -o $part.npz "$@" rows.csv
    done
    fmtr-reduce -o all.npz "$@" rows.csv
    head -n 50 rows.csv | fmtr-reduce -o some.npz "$@"
    fmtr-basis -t bspline -k 9 -p from=0,to=1 -o other.npz
    refused 1 repeated fmtr-fit "$@" 1.npz 2.npz 1.npz
    refused 1 repeated fmtr-fit "$@" all.npz all.npz
    refused 1 'shard 2 of 2 is missing' fmtr-fit "$@" 1.npz
    refused 1 'both hold the curve' fmtr-fit "$@" all.npz some.npz
    refused 1 'another basis' fmtr-fit -b other.npz 'y ~ x() | task' all.npz
    for formula in 'y ~ x()' 'signal ~ x() | task' 'log(y) ~ x() | task' 'x() ~ 1'; do
        refused 1 'was made for' fmtr-fit -b basis.npz "$formula" all.npz
    done
    refused 2 'needs the curves' fmtr-gcv -O "$@" all.npz
    refused 2 'summaries already' fmtr-reduce -o again.npz "$@" all.npz
}

@test "the example's jobs share out the shards" {
    unset MAKEFLAGS
    set -- -f "$ROOT/man/examples/shards/Makefile" STUDY=sites SHARDS=3 SUBJECTS=8
    make "$@" JOBS=2 JOB=0 job
    [ "$(echo part-*)" = "part-1-of-3.npz part-3-of-3.npz" ]
    make "$@" > rest.txt
    [ "$(grep -c fmtr-reduce rest.txt)" -eq 1 ]
    [ "$(fact rows model.npz)" -eq 320 ]
}
