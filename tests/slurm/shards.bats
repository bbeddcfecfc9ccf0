#!/usr/bin/env bats
# The shards example as a job array.  `make check-slurm` provides the cluster.

load ../cli/helpers

# Submits the example, and waits for the queue to empty.  An array here has at most three jobs.
submit() {
    make -f "$ROOT/man/examples/shards/Makefile" SHARDS=4 SUBJECTS=60 "$@" submit
    for _ in $(seq 200); do
        [ -n "$(squeue --noheader)" ] || return 0
        sleep 0.5
    done
    squeue
    return 1
}

@test "a shard that fails is the only one redone, and the fit is the whole data's" {
    mkdir bin
    cat > bin/fmtr-reduce <<END
#!/bin/sh
echo "\${4%/*}" >> calls
[ "\$4" = 1/4 ] && mkdir failed-once && exit 1
exec "$(command -v fmtr-reduce)" "\$@"
END
    chmod +x bin/fmtr-reduce
    PATH=$PWD/bin:$PATH

    submit
    [ "$(sort calls | xargs)" = "1 2 3 4" ]
    [ "$(echo part-*)" = "part-2-of-4.npz part-3-of-4.npz part-4-of-4.npz" ]
    [ ! -e model.npz ]

    submit
    [ "$(sort calls | xargs)" = "1 1 2 3 4" ]
    fmtr-coef model.npz > shards.csv
    fmtr-fit -b basis.npz -m shape=study/faces.npy 'shape() ~ sex * age + height + weight' \
        study/people.csv | fmtr-coef - > whole.csv
    same_table 1e-6 shards.csv whole.csv

    rm model.npz
    submit
    [ -e model.npz ]
    [ "$(wc -l < calls)" -eq 5 ]
}

@test "scalar responses are fitted from more shards than an array has jobs" {
    submit STUDY=sites SHARDS=7
    fmtr-predict model.npz study/test.csv > shards.csv
    fmtr-fit -b basis.npz -g graph.csv 'y ~ x() | task' study/data.csv |
        fmtr-predict - study/test.csv > whole.csv
    same_table 1e-6 shards.csv whole.csv
}
