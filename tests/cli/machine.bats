#!/usr/bin/env bats
# Threads and process limits.

load helpers

FORMULA='fat + water ~ nir()'

many_cores() {
    cc -shared -fPIC -D_GNU_SOURCE -o many_cores.so "$BATS_TEST_DIRNAME/many_cores.c" -ldl
}

threads() {
    env -u OMP_NUM_THREADS -u SLURM_CPUS_PER_TASK -u SLURM_CPUS_ON_NODE -u NCPUS "$@" -v "$DATA/stations.csv" 2>&1 > /dev/null |
        sed -n 's/.*threads: //p'
}

@test "threads follow -j, the scheduler and the affinity mask" {
    skip_if_sanitized
    many_cores
    local big=LD_PRELOAD=$PWD/many_cores.so
    [ "$(threads "$big" fmtr-laplacian)" = 4 ]
    [ "$(threads "$big" SLURM_CPUS_PER_TASK=24 fmtr-laplacian)" = 24 ]
    [ "$(threads "$big" SLURM_CPUS_PER_TASK=24 OMP_NUM_THREADS=6 fmtr-laplacian)" = 6 ]
    [ "$(threads "$big" SLURM_CPUS_ON_NODE=1 fmtr-laplacian)" = 1 ]
    [ "$(threads "$big" SLURM_CPUS_ON_NODE=24 SLURM_STEP_TASKS_PER_NODE='4(x2)' fmtr-laplacian)" = 6 ]
    [ "$(threads "$big" OMP_NUM_THREADS=6 fmtr-laplacian -j 3)" = 3 ]
    [ "$(threads SLURM_CPUS_PER_TASK=24 taskset -c "$(taskset -pc $$ | sed 's/.*[ ,-]//')" fmtr-laplacian)" = 1 ]
}

@test "threads follow the least quota of the cgroups above the process" {
    skip_if_sanitized
    many_cores
    mkdir -p proc/self sys/fs/cgroup/{pod/job,cpu}
    in_cgroup() {
        printf '%s\n' "$@" > proc/self/cgroup
        threads LD_PRELOAD="$PWD/many_cores.so" FAKE_ROOT=. fmtr-laplacian
    }
    echo 'max 100000' > sys/fs/cgroup/pod/job/cpu.max
    [ "$(in_cgroup 0::/pod/job)" = 4 ]
    echo '250000 100000' > sys/fs/cgroup/pod/cpu.max
    [ "$(in_cgroup 0::/pod/job)" = 3 ]
    echo 300000 > sys/fs/cgroup/cpu/cpu.cfs_quota_us
    echo 50000 > sys/fs/cgroup/cpu/cpu.cfs_period_us
    [ "$(in_cgroup 3:cpuset:/pod 2:cpu,cpuacct:/docker/1234 0::/)" = 6 ]
    [ "$(in_cgroup 3:cpuset:/pod)" = 4 ]
}

@test "BLAS starts no thread, and a serial OpenBLAS is never entered by two" {
    skip_if_sanitized
    cc -shared -fPIC -o serial_blas.so "$BATS_TEST_DIRNAME/serial_blas.c"
    local fit=(fmtr-fit -j 2 -c cv "$FORMULA" "$DATA/tecator.csv")
    "${fit[@]}" > expected.npz
    OPENBLAS_NUM_THREADS=8 OMP_NUM_THREADS=8 LD_PRELOAD=./serial_blas.so "${fit[@]}" | cmp - expected.npz
    env -u OPENBLAS_NUM_THREADS -u OMP_NUM_THREADS LD_PRELOAD=./serial_blas.so "${fit[@]}" | cmp - expected.npz
}

@test "a tool gets its processors back once the libraries have loaded" {
    mkfifo slow
    fmtr-laplacian -o graph.csv slow &
    local tool=$!
    exec 7> slow
    diff <(grep Cpus_allowed: "/proc/$tool/status") <(grep Cpus_allowed: /proc/self/status)
    cat "$DATA/stations.csv" >&7
    exec 7>&-
    wait "$tool"
}

@test "on a login node with 128 cores, each tool works or refuses for want of memory" {
    skip_if_sanitized
    many_cores
    fmtr-sim -p subjects=40,points=300 -o . shapes
    fmtr-basis -k 20 -o basis.npz face.obj
    fmtr-fit -o model.npz "$FORMULA" "$DATA/tecator.csv"
    fmtr-coef -o coef.csv model.npz
    local shape="-b basis.npz -m shape=faces.npy 'shape() ~ age' people.csv" stranger=()
    local commands=("fmtr-fit $shape" "fmtr-gcv '$FORMULA' tecator.csv" "fmtr-test -n 19 $shape"
        "fmtr-reduce $shape" 'fmtr-basis -k 20 face.obj' 'fmtr-laplacian face.obj' 'fmtr-info model.npz'
        'fmtr-predict model.npz tecator.csv' 'fmtr-coef model.npz' 'fmtr-sim -o sim rank')
    command -v fmtr-plot && commands+=('fmtr-plot coef.csv')
    cp "$DATA/tecator.csv" "$TOOLS"/fmtr-* .
    chmod -R a+rwX .
    # Root is not bound by ulimit -u.
    [ "$(id -u)" -ne 0 ] || stranger=(setpriv --reuid=65534 --regid=65534 --clear-groups)

    for limit in '-u 1' '-v 100000' '-v 200000' '-v 300000' '-v 4000000' '-d 100000'; do
        for command in "${commands[@]}"; do
            run timeout 30 "${stranger[@]}" env OPENBLAS_NUM_THREADS=64 OMP_NUM_THREADS=64 bash -c \
                "ulimit $limit; exec env LD_PRELOAD=./many_cores.so ./$command > /dev/null"
            echo "ulimit $limit; $command: $status $output"
            [[ $status = 0 || ($status = 1 && $limit = *\ [12]00000 && $output = *memory*) ]]
        done
    done
}

@test "data that outgrow ulimit -v end in a message" {
    skip_if_sanitized
    refused 1 'out of memory' bash -c "ulimit -v 350000
        { echo y,1,2,3,4,5,6,7,8,9; yes 1,2,3,4,5,6,7,8,9,0; } | timeout 60 fmtr-fit 'y ~ x()'"
}
