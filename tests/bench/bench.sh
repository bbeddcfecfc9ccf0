#!/bin/bash
# bench.sh [ROW...]: times fmtr beside its peers, and prints a table.
#
# fmtr is timed as whole processes, from files to files; a peer from after its start-up.  Each time
# is the least of several runs.  `speed` is the peer's time over fmtr's.  An error is the RMS
# difference from held-out data or from the truth.  Needs GNU time, 2 GB in TMPDIR, R with refund,
# mgcv, lme4, pls and data.table (RSCRIPT), and Python with NumPy and SciPy (PYTHON).
set -euo pipefail
export LC_ALL=C

here=$(cd "$(dirname "$0")" && pwd)
known="spectra pls curves mixed mgcv tasks faces tests gaps eigen huge rank cortex losses"

# size FULL SMALL
size() {
    if [ -n "${SMALL:-}" ]; then echo "$2"; else echo "$1"; fi
}

# ours RUNS COMMAND: sets `seconds` and `memory`.
ours() {
    local run start
    for ((run = 0; run < $1; run++)); do
        start=$EPOCHREALTIME
        eval "$2"
        echo "$start $EPOCHREALTIME"
    done > clock
    seconds=$(awk 'NR == 1 || $2 - $1 < least { least = $2 - $1 } END { print least }' clock)
    command time -f %M -o peak bash -o pipefail -c "$2"
    memory=$(< peak)
}

# theirs LANGUAGE JOB...: sets `peer_seconds` and `peer_memory`.
theirs() {
    local program=("${PYTHON:-python3}" "$here/peers.py")
    [ "$1" = python ] || program=("${RSCRIPT:-Rscript}" "$here/peers.R")
    [ "$1" != pls ] || program=("${RSCRIPT:-Rscript}" "$here/pls.R")
    peer_seconds=$(command time -f %M -o peak "${program[@]}" "${@:2}")
    peer_memory=$(< peak)
}

# Makes the last run of fmtr the peer of the next.
as_peer() {
    peer_seconds=$seconds peer_memory=$memory
}

# rms FILE COLUMNS FILE COLUMNS: of the differences between two tables' cells.
rms() {
    paste -d, <(cut -d, -f "$2" "$1") <(cut -d, -f "$4" "$3") | awk -F, '
        NR > 1 { for (j = 1; j <= NF / 2; j++) if ($j != "NA" && $(j + NF / 2) != "NA") {
            sum += ($j - $(j + NF / 2))^2; count++ } }
        END { printf "%.3g\n", sqrt(sum / count) }'
}

line() {
    printf '%-30s %8s %6s %9s  %-13s %8s %6s %9s %7s\n' "$@"
}

# report WORK ERROR [PEER [ERROR]]
report() {
    local peer=(- - - - -)
    [ $# -lt 3 ] || peer=("$3" "$(printf %.4g "$peer_seconds")" $((peer_memory / 1024)) "${4:--}"
        "$(awk "BEGIN { printf \"%.4g\", $peer_seconds / $seconds }")")
    line "$1" "$(printf %.4g "$seconds")" $((memory / 1024)) "$2" "${peer[@]}"
}

# Every third row of a table is held out.
hold_out() {
    awk 'NR == 1 || NR % 3 != 1 { print > "train.csv" } NR % 3 == 1 { print > "test.csv" }' "$1"
}

# stations TASKS: data for the graph model, and its tuned fit as `fit`.
stations() {
    fmtr-sim -p "tasks=$1,test=$((1 + 3000 / $1))" -o . graph
    fmtr-laplacian -o graph.csv sites.csv
    fit="fmtr-fit -g graph.csv -o model.npz 'y ~ x() | task' data.csv"
}

# signal_error [OPTION...]: of model.npz on the simulator's test rows.
signal_error() {
    fmtr-predict "$@" -o ours.csv model.npz test.csv
    rms ours.csv 2 test.csv 4
}

row_spectra() {
    hold_out "$here/../../man/examples/data/tecator.csv"
    ours 20 "fmtr-fit 'fat + water + protein ~ nir()' train.csv | fmtr-predict - test.csv > ours.csv"
    theirs R pfr
    report "Tecator, three responses" "$(rms ours.csv 2-4 test.csv 2-4)" \
        "refund pfr" "$(rms peer.csv 1-3 test.csv 2-4)"
}

# Each response on its own, with each third of the rows held out in turn.
row_pls() {
    local name column=2
    awk '{ for (k = 1; k <= 3; k++) {
        if (NR == 1 || NR % 3 != k % 3) print > ("train-" k ".csv")
        if (NR == 1 || NR % 3 == k % 3) print > ("test-" k ".csv") } }' \
        "$here/../../man/examples/data/tecator.csv"
    awk 'NR == 1 || FNR > 1' test-?.csv > test.csv
    for name in fat water protein; do
        ours 5 "for k in 1 2 3; do fmtr-fit '$name ~ nir()' train-\$k.csv | fmtr-predict -q - test-\$k.csv
            done | awk 'NR == 1 || !/^id/' > ours.csv"
        theirs pls $name
        report "Tecator's $name, 3 folds" "$(rms ours.csv 2 test.csv $column)" \
            "best PLS" "$(rms peer.csv 1 test.csv $column)"
        column=$((column + 1))
    done
}

row_curves() {
    theirs R dti
    hold_out dti.csv
    ours 20 "fmtr-fit 'cca() ~ case + male' train.csv | fmtr-predict - test.csv > ours.csv"
    theirs R pffr
    report "DTI curves" "$(rms ours.csv 2- test.csv 4-)" \
        "refund pffr" "$(rms peer.csv 1- test.csv 4-)"
}

row_mixed() {
    theirs R scans
    ours 10 "fmtr-fit -q 'cca() ~ years + (1 + years | subject)' scans.csv |
        fmtr-coef -I 0.95 -T years > ours.csv"
    theirs R lmer
    report "DTI, random slopes" - "lme4 by point"
}

row_mgcv() {
    local tasks
    tasks=$(size 30 8)
    stations "$tasks"
    ours 20 "$fit"
    theirs R bam
    report "graph, $tasks tasks" "$(signal_error)" "mgcv bam" "$(rms peer.csv 1 test.csv 4)"
}

row_tasks() {
    local tasks
    tasks=$(size 1000 30)
    stations "$tasks"
    ours 3 "$fit"
    report "graph, $tasks tasks" "$(signal_error)"
    as_peer
    stations $((10 * tasks))
    ours 2 "$fit"
    report "graph, $((10 * tasks)) tasks" "$(signal_error)" "$tasks tasks"
    theirs R fread
    report "graph, $((10 * tasks)) tasks" "$(signal_error)" "fread alone"
}

row_huge() {
    stations "$(size 100000 500)"
    ours 1 "$fit"
    report "graph, $(size 100000 500) tasks" "$(signal_error)"
}

row_rank() {
    local tasks rank
    tasks=$(size 1000 30)
    fmtr-sim -p "tasks=$tasks,rank=3,test=2" -o . rank
    for rank in 3 auto; do
        ours 2 "fmtr-fit -r $rank -o model.npz 'y ~ x() | task' data.csv"
        report "rank $rank, $tasks tasks" "$(signal_error)"
    done
}

# At the weights that squared loss picks.
row_losses() {
    local tasks fixed="fmtr-fit -g graph.csv -p @tuning.csv -o model.npz"
    tasks=$(size 1000 30)
    stations "$tasks"
    fmtr-gcv -g graph.csv -o tuning.csv 'y ~ x() | task' data.csv
    ours 3 "$fixed 'y ~ x() | task' data.csv"
    as_peer
    ours 2 "$fixed -l quantile:0.5 'y ~ x() | task' data.csv"
    report "quantile, $tasks tasks, fixed" "$(signal_error)" "squared loss"
    ours 2 "$fixed -l binomial 'event ~ x() | task' data.csv"
    report "binomial, $tasks tasks, fixed" "$(signal_error -L)" "squared loss"
}

# The error is that of an effect without interactions, in mm.
row_faces() {
    local subjects points functions
    subjects=$(size 3287 100) points=$(size 7150 500) functions=$(size 500 50)
    fmtr-sim -p "subjects=$subjects,points=$points" -o . shapes
    fmtr-basis -k "$functions" -o basis.npz face.obj
    ours 3 "fmtr-fit -b basis.npz -m shape=faces.npy -o model.npz '$(< formula.txt)' people.csv"
    theirs python project "$functions"
    fmtr-coef -T ancestry1 -o ours.csv model.npz
    grep -E '^(term|ancestry1),' truth.csv > effect.csv
    report "faces, $subjects x $points x 3" "$(rms ours.csv 4 effect.csv 4)" "load, dgemm"
}

row_tests() {
    fmtr-sim -p "subjects=$(size 3287 100),points=$(size 7150 500)" -o . shapes
    fmtr-basis -k "$(size 500 50)" -o basis.npz face.obj
    local rest
    rest="-b basis.npz -m shape=faces.npy -o ours.csv '$(< formula.txt)' people.csv"
    theirs python flip 1000
    ours 2 "fmtr-test -T ancestry1 $rest"
    report "faces, a corrected map" - "load, sgemm"
    ours 1 "fmtr-test $rest"
    report "faces, all terms' tests" - "load, sgemm"
}

row_gaps() {
    local fit="fmtr-fit -b basis.npz -o model.npz"
    fmtr-sim -p "subjects=60,points=$(size 10000 500)" -o . shapes
    fmtr-basis -k "$(size 100 50)" -o basis.npz face.obj
    theirs python puncture 5
    ours 3 "$fit -m shape=faces.npy 'shape() ~ sex + age' people.csv"
    as_peer
    ours 3 "$fit -m shape=gaps.npy 'shape() ~ sex + age' people.csv"
    report "a mesh, 5% missing" - "none missing"
}

# The error is the difference from SciPy's eigenvalues, each over the first that is not 0.
row_eigen() {
    local points functions
    points=$(size 7150 500) functions=$(size 500 50)
    fmtr-sim -p "subjects=1,points=$points" -o . shapes
    fmtr-laplacian -o laplacian.csv face.obj
    ours 2 "fmtr-basis -k $functions -o basis.npz face.obj"
    theirs python eigsh "$functions"
    fmtr-basis -k "$functions" -e face.obj |
        awk -F, 'NR == 3 { unit = $3 } NR < 3 { print 0; next } { printf "%.17g\n", $3 / unit }' > ours.csv
    report "$functions eigenpairs, $points vertices" "$(rms ours.csv 1 peer.csv 1)" "SciPy eigsh"
}

row_cortex() {
    fmtr-sim -p "subjects=1,points=$(size 163842 2000)" -o . shapes
    ours 1 "fmtr-basis -o basis.npz face.obj"
    report "basis, $(size 163842 2000) vertices" -
}

[ $# -gt 0 ] || read -ra all <<< "$known"
rows=("$@" "${all[@]}")
for row in "${rows[@]}"; do
    [[ " $known " == *" $row "* ]] || { echo "bench.sh: no row $row; there are: $known" >&2; exit 2; }
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
echo "$(fmtr-fit -V), $(nproc) cores,$(sed -n '/^model name/{s/.*://p;q;}' /proc/cpuinfo)"
line work seconds MB error peer seconds MB error speed
for row in "${rows[@]}"; do
    "row_$row"
    rm -f ./*
done
