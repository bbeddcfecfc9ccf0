#!/usr/bin/env bats
# fmtr-check, intervals for new observations, a model's summary, and rows that dominate a fit.

load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    head -n 173 "$DATA/tecator.csv" > train.csv
    sed 2,173d "$DATA/tecator.csv" > test.csv
    fmtr-fit -o fat.npz 'fat ~ nir()' train.csv
}

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    cp "$BATS_FILE_TMPDIR"/* .
}

# change LINE STATEMENT FILE: runs an awk statement on one line.
change() {
    awk -F, -v OFS=, "NR == $1 { $2 } 1" "$3"
}

# study GROUPS: four rows a group, of a curve x, a function f, and numbers that depend on x.
study() {
    awk -v groups="$1" '
        function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand()) }
        BEGIN {
            srand(groups)
            print "id,subject,w,y,heavy,count,share,x_0,x_1,x_2,x_3,f_0,f_1,f_2"
            for (i = 0; i < 4 * groups; i++) {
                if (i % 4 == 0) own = normal()
                a = normal(); w = 5 + int(40 * rand()); count = events = 0
                for (left = 20 * exp(a / 2); (left += log(1 - rand())) > 0;) count++
                for (k = 0; k < w; k++) events += rand() < 1 / (1 + exp(-a))
                printf "%d,s%d,%d,%g,%g,%d,%.8g", i, i / 4, w, a + own + 3 * normal() / sqrt(w),
                    a + normal() / sqrt(-log(1 - rand())), count, events / w
                for (k = 0; k < 4; k++) printf ",%g", a + normal() / 100
                printf ",%g,%g,%g\n", 3 * own + normal(), own + normal(), 5 * normal()
            }
        }'
}

# covers MODEL COLUMN LOWER UPPER: 90% intervals cover that column of new.csv about so often.
covers() {
    fmtr-predict -I 0.9 -n "$1" new.csv | paste -d, <(cut -d, -f"$2" new.csv) - |
        awk -F, -v low="$3" -v high="$4" 'NR > 1 { inside += $low <= $1 && $1 <= $high }
            END { print inside /= NR - 1; exit inside < 0.87 || inside > 0.93 }'
}

@test "intervals, residuals, summaries and totals are R's" {
    command -v Rscript || skip 'R is not installed'
    Rscript "$BATS_TEST_DIRNAME/check_peers.R"
    fmtr-fit -u -k 4 -p eta1=0 -w w -o y.npz 'y ~ x() + age' data.csv
    fmtr-predict -I 0.9 -n y.npz data.csv | cut -d, -f1-4 > found
    same_table 1e-5 found intervals.csv
    fmtr-check y.npz data.csv | cut -d, -f5 > found
    same_table 1e-5 found z.csv
    read -r sigma r2 < summary
    holds "($(fact sigma y.npz) - $sigma)^2 + ($(fact r2 y.npz) - $r2)^2 < 1e-10"
    holds "($(fact edf.x y.npz) - 4)^2 < 1e-6 && $(fact edf.age y.npz) == 1"
    fmtr-fit -u -k 4 -p eta1=0 -o tasks.npz 'y ~ x() + age | ill' data.csv
    holds "($(fact r2.no tasks.npz) - $(cat task))^2 < 1e-10"
    fmtr-check -q y.npz far.csv | cut -d, -f6 > found
    same_table 1e-6 found novelty.csv
    fmtr-fit -u -k 4 -p eta1=0 -w w 'y ~ x() + age' wild.csv 2>&1 > out |
        grep -F "Cook's distance of $(cat cook);" | grep wild.csv:8

    fmtr-fit -q -u -k 4 -p eta1=0 -l binomial -o ill.npz 'ill ~ x() + age' data.csv
    IFS=, read -r _ _ rmse _ _ auc loss < <(fmtr-check -t ill.npz data.csv | tail -n 1)
    read -r peer_auc peer_loss peer_rmse < binary
    holds "($auc - $peer_auc)^2 + ($loss - $peer_loss)^2 + ($rmse - $peer_rmse)^2 < 1e-10"
    fmtr-check ill.npz <(grep -v '"no"' data.csv) | cut -d, -f3 | sort -u | xargs | grep -x '1 observed'
    refused 1 '"Yes" is neither "no" nor "yes"' fmtr-check ill.npz <(sed s/yes/Yes/ data.csv)
    refused 2 'binomial loss' fmtr-predict -I 0.9 -n ill.npz data.csv

    fmtr-fit -w w -o x.npz 'x() ~ age' data.csv
    read -r sigma r2 < function
    holds "($(fact sigma x.npz) - $sigma)^2 + ($(fact r2 x.npz) - $r2)^2 < 1e-10"
    fmtr-fit -k 6 -p lambda.age=1e9,'lambda.(Intercept)=0' -o x.npz 'x() ~ age' data.csv
    holds "($(fact edf.age x.npz) - 2)^2 + ($(fact 'edf.(Intercept)' x.npz) - 6)^2 < 1e-4"
}

@test "intervals cover new observations under each loss, with weights and random terms" {
    study 300 > old.csv
    study 1000 > new.csv
    fmtr-fit -q -w w -o model.npz 'y ~ x() + (1 | subject)' old.csv
    covers model.npz 4 4 5
    fmtr-fit -q -l huber -o model.npz 'heavy ~ x()' old.csv
    covers model.npz 5 4 5
    fmtr-fit -q -l poisson -o model.npz 'count ~ x()' old.csv
    covers model.npz 6 4 5
    fmtr-fit -q -l binomial -w w -o model.npz 'share ~ x()' old.csv
    covers model.npz 7 4 5
    fmtr-fit -q -o model.npz 'f() ~ w' old.csv
    for point in 0 1 2; do
        covers model.npz $((12 + point)) $((6 + point)) $((9 + point))
    done
    fmtr-fit -q -l quantile:0.5 -o model.npz 'y ~ x()' old.csv
    refused 2 'quantile loss' fmtr-predict -I 0.9 -n model.npz new.csv
    fmtr-fit -q 'y ~ x() | subject' old.csv > model.npz
    sed '2s/,s0,/,,/; 3q' old.csv | fmtr-predict -q -I 0.9 -n model.npz | cut -d, -f4 | grep -c NA | grep -x 1
    refused 2 '-n needs -I' fmtr-predict -n model.npz new.csv
}

@test "a wrong reference, a blank spectrum and a spike are flagged, and a gap is not" {
    # shellcheck disable=SC2016
    change 2 '$2 += 30' test.csv | change 3 'for (j = 5; j <= NF; j++) $j = 0' - |
        change 4 '$50 += 0.05' - | change 5 '$50 = ""' - > odd.csv
    fmtr-check fat.npz odd.csv > checked
    sed -n 2,5p checked | cut -d, -f7 | paste -sd, | grep -E '^residual,(novelty|both),(novelty|both),$'
    holds "$(sed 1,5d checked | grep -c '[ylh]$') <= 3"
    fmtr-predict fat.npz odd.csv 2>&1 > /dev/null | grep '2 of 43 rows have curves far.* odd.csv:3'
    fmtr-predict fat.npz test.csv 2>&1 > /dev/null | cmp - /dev/null
    cut -d, -f1,5- odd.csv > unknown.csv
    fmtr-check fat.npz unknown.csv | cut -d, -f4,6 | cmp - <(cut -d, -f4,6 checked)
    refused 1 'no row has both' fmtr-check -t fat.npz unknown.csv
}

@test "a fit and a test name the row that dominates them" {
    # shellcheck disable=SC2016
    change 9 'for (j = NF - 11; j <= NF; j++) $j = 1.8 * $j + 32' "$DATA/climate.csv" > unit.csv
    # shellcheck disable=SC2016
    change 9 'for (j = 5; j <= NF; j++) $j *= 10' train.csv > curve.csv
    # shellcheck disable=SC2016
    change 9 '$2 = 999' train.csv > value.csv
    for tool in fmtr-fit fmtr-test; do
        $tool 'tmax() ~ elevation' unit.csv 2>&1 > out | grep 'unit.csv:9: .* dominates the residuals'
        $tool 'fat ~ nir()' curve.csv 2>&1 > out | grep 'curve.csv:9: .* dominates the curves'
        $tool 'fat ~ nir()' value.csv 2>&1 > out | grep 'value.csv:9: .* dominates the .* of fat'
        $tool 'tmax() ~ elevation' "$DATA/climate.csv" 2>&1 > out | cmp - /dev/null
        $tool 'fat ~ nir()' train.csv 2>&1 > out | cmp - /dev/null
    done
    fmtr-fit -q 'tmax() ~ elevation' unit.csv | fmtr-check - unit.csv | sed -n 9p | grep both
}

@test "z maps are residuals over each point's spread, in any format and from long data" {
    study 100 | cut -d, -f1,3,12- > wide.csv
    awk -F, 'BEGIN { print "id,w,t,f" } NR > 1 { for (t = 0; t < 3; t++) print $1 "," $2 "," t "," $(t + 3) }' \
        wide.csv > long.csv
    fmtr-fit -o wide.npz 'f() ~ w' wide.csv
    fmtr-check wide.npz wide.csv > lines.csv
    fmtr-fit 'f(t) ~ w' long.csv | fmtr-check - long.csv > found
    same_table 1e-6 found lines.csv
    fmtr-check -o z.npy wide.npz wide.csv
    fmtr-check -o z.mgh wide.npz wide.csv
    fmtr-predict -o mean.npy wide.npz wide.csv
    fmtr-check -t wide.npz wide.csv > totals.csv
    /usr/bin/python3 -c 'import numpy as np
z, y = np.load("z.npy"), np.loadtxt("wide.csv", delimiter=",", skiprows=1)[:, 2:]
e = y - np.load("mean.npy")
assert abs(z - e / e.std(0)).max() < 0.1
assert np.allclose(np.fromfile("z.mgh", ">f4", z.size, offset=284), z.ravel(), atol=1e-5)
assert np.allclose(abs(np.loadtxt("lines.csv", delimiter=",", skiprows=1, usecols=4)), abs(z).max(1))
totals = np.loadtxt("totals.csv", delimiter=",", skiprows=1, usecols=(2, 4))
assert np.allclose(totals, [np.sqrt((e**2).mean()), 1 - (e**2).sum() / 400 / y.var(0).sum()], atol=1e-3)'
    refused 2 'z maps of function' fmtr-check -f npy fat.npz test.csv
}

@test "a saved model of an earlier format is refused only what it lacks" {
    local rows=$ROOT/tests/fixtures/1/rows.csv
    for file in "$ROOT"/tests/fixtures/[12]/model-*.npz; do
        echo "$file"
        [[ $file = *shape* || $file = *sparse* ]] || # whose responses the rows lack
            fmtr-check -t "$file" "$rows" | grep -c . | grep -v '^1$'
        refused 1 'keeps no residual variance' fmtr-predict -I 0.9 -n "$file" "$rows"
    done
}
