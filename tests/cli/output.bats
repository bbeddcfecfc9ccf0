#!/usr/bin/env bats
# -o: whole or not at all, never over an input, and otherwise as > would leave it.

load helpers

FORMULA='fat + water ~ nir()'

graph() {
    fmtr-laplacian -q "$@" "$DATA/stations.csv"
}

@test "a full disk is an error, and the old file survives" {
    echo old > model.npz
    limited() (
        ulimit -f 1
        exec fmtr-fit -o model.npz "$FORMULA" "$DATA/tecator.csv"
    )
    refused 1 'model.npz: File too large' limited
    refused 1 'No space left' fmtr-laplacian -o /dev/full "$DATA/stations.csv"
    [ "$(cat model.npz)" = old ]
    [ -z "$(find . -name '.fmtr*')" ]
}

@test "a signal leaves no partial file, and the old one survives" {
    echo old > model.npz
    mkfifo slow
    for signal in INT TERM HUP; do
        env --default-signal fmtr-fit -o model.npz "$FORMULA" slow &
        exec 7> slow # returns once the tool has opened its output, and then its input
        [ -n "$(find . -name '.fmtr*')" ]
        kill -s "$signal" $!
        local ended=0
        wait $! || ended=$?
        exec 7>&-
        [ "$(kill -l "$ended")" = "$signal" ]
        [ "$(cat model.npz)" = old ]
        [ -z "$(find . -name '.fmtr*')" ]
    done
}

@test "a closed pipe ends a tool quietly, even where SIGPIPE was ignored" {
    fmtr-fit -o model.npz "$FORMULA" "$DATA/tecator.csv"
    trap '' PIPE
    { fmtr-coef -a 850:1050:100000 model.npz 2> errors || true; } | head -n 1
    [ ! -s errors ]
}

@test "-o keeps a file's mode and the links to it" {
    echo old > real.csv
    chmod 600 real.csv
    ln -s real.csv link.csv
    fmtr-laplacian -o link.csv "$DATA/stations.csv"
    [ -L link.csv ]
    [ "$(stat -c %a real.csv)" = 600 ]
    fmtr-laplacian "$DATA/stations.csv" | cmp - real.csv
}

@test "binary is never written to a terminal" {
    run -2 script -qec "fmtr-fit '$FORMULA' '$DATA/tecator.csv'" /dev/null
    [[ $output = *'the output is binary'* ]]
}

@test "an input is never overwritten, by whatever name" {
    cp "$DATA/stations.csv" in.csv
    ln -s in.csv soft.csv
    ln in.csv hard.csv
    for name in in.csv ./in.csv soft.csv hard.csv; do
        refused 2 'both an input and the output' fmtr-laplacian -o "$name" in.csv
    done
    refused 2 'both an input' sh -c 'fmtr-laplacian -o in.csv < in.csv'
    refused 2 'both an input' sh -c 'fmtr-laplacian in.csv >> in.csv'
    cmp in.csv "$DATA/stations.csv"

    # Those that are read before the output is opened, and those that only a table names.
    printf 'lambda\n1\n' > tuned
    refused 2 'tuned is both' fmtr-fit -p @tuned -o tuned "$FORMULA" "$DATA/tecator.csv"
    for i in 1 2 3 4; do seq "$i" "$((i + 8))" > "s$i"; done
    printf '%s\n' file s1 s2 s3 s4 > people.csv
    refused 2 's3 is both' fmtr-fit -m y=@file -o s3 'y() ~ 1' people.csv
    seq 3 11 | cmp - s3
    [ -z "$(find . -name '.fmtr*')" ]
}

@test "a descriptor's name writes through the descriptor" {
    ln -s /dev/stdout alias
    for name in /dev/stdout /dev/fd/1 /proc/self/fd/1 alias; do
        { echo first; graph -o "$name"; echo last; } > log
        { echo first; graph; echo last; } | cmp - log
    done
}

@test "dangling and hard links are written through" {
    mkdir near far
    ln -s ../far/graph.csv near/link.csv
    graph -o near/link.csv
    [ -L near/link.csv ]
    graph | cmp - far/graph.csv

    seq 100000 > one.csv
    ln one.csv two.csv
    refused 1 absent fmtr-laplacian -o one.csv absent
    seq 100000 | cmp - two.csv
    graph -o one.csv
    graph | cmp - two.csv
    [ -z "$(find . -name '.fmtr*')" ]
}

@test "owners, modes and ACLs end as > leaves them" {
    mkdir shared
    touch shared/{plain,listed}.{ours,shell}
    setfacl -m u:1:r shared/listed.* || skip 'the file system has no ACLs'
    [ "$(id -u)" -ne 0 ] || chown 1:1 shared/plain.*
    setfacl -d -m g::rw,o::-,u:2:rw shared
    umask 077
    for file in shared/{new,plain,listed}; do
        graph -o "$file.ours"
        graph > "$file.shell"
        diff <(getfacl "$file.ours" | tail -n +2) <(getfacl "$file.shell" | tail -n +2)
    done
}

@test "an extension is kept to, or refused" {
    refused 2 'cannot write xlsx' graph -o graph.xlsx
    refused 2 'cannot write mgh' graph -o graph.mgh.gz
    graph -o graph.txt
    graph -o graph.csv.gz
    gzip -dc graph.csv.gz | cmp - graph.txt
}
