#!/usr/bin/env bats
# fmtr-test: what its tables and maps claim.

load helpers

# study ROWS SEED ACTION: 20-point curves with a rough mean.  The awk ACTION may change a value y,
# given the row i, the point j, and the row's subject, arm and dose.
study() {
    awk -v rows="$1" -v seed="$2" '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
        BEGIN {
            seed = seed * 1234567 % 2147483647
            printf "who,arm,dose"
            for (j = 1; j <= 20; j++) printf ",%d", j
            for (i = 0; i < rows; i++) {
                subject = int(i / 2); arm = i % 2; dose = sprintf("%.3f", 5 + normal())
                printf "\ns%d,%s,%s", subject, arm ? "b" : "a", dose
                for (j = 1; j <= 20; j++) {
                    y = 9 * (j * j % 7) + normal()
                    '"$3"'
                    printf ",%s", y
                }
            }
            print ""
        }'
}

# flagged: the positions of a map on standard input that have p <= 0.05.
flagged() {
    awk -F, 'NR > 1 && $3 != "NA" && $3 <= 0.05 { printf "%s ", $1 }'
}

@test "a map flags the points that have an effect, and only smoothing spreads it" {
    study 40 1 'y = j < 8 ? 0 : y + 20 * arm * (j == 8 || j == 9)' > data.csv
    fmtr-test -T arm 'y() ~ arm + dose' data.csv > map.csv
    [ "$(flagged < map.csv)" = "8 9 " ]
    [ "$(grep -c NA,NA,NA map.csv)" = 7 ]
    holds "$(fmtr-test -p lambda=1e-3 -T arm 'y() ~ arm + dose' data.csv | flagged | wc -w) > 2"
}

@test "gaps in one group find nothing, and a stretch that it lacks is NA" {
    for seed in $(seq 20); do
        study 40 "$seed" 'if (arm && (j > 15 || int((i + j) / 4) % 3 == 0)) y = "NA"' > data.csv
        fmtr-test -n 99 'y() ~ arm + dose' data.csv | grep arm
    done > tests.csv
    holds "$(awk -F, '$3 <= 0.05' tests.csv | wc -l) <= 3"
    [ "$(fmtr-test -T arm 'y() ~ arm' data.csv | awk -F, '$3 == "NA" { printf "%s ", $1 }')" = "16 17 18 19 20 " ]
}

@test "a paired design gives one map with or without its subjects as a term" {
    study 24 2 'y += 5 * sin(subject * j) + 3 * arm * (j == 4)' | sed 1s/who/subject/ > data.csv
    fmtr-test -T arm 'y() ~ arm + subject' data.csv > found.csv
    same_table 1e-6 found.csv <(fmtr-test -T arm 'y() ~ arm' data.csv)
    [ "$(flagged < found.csv)" = "4 " ]
    fmtr-test 'y() ~ arm + subject' data.csv | grep -q '^subject,NA,NA,'
    head -11 data.csv | fmtr-test 'y() ~ arm' 2>&1 > few.csv | grep -q '5 groups bear on arm, too few'
    holds "$(tail -1 few.csv | cut -d, -f3) >= 1 / 16"
}

@test "r2 is the share of the variation that the term explains, with gaps too" {
    for gap in 0 'j == 3 && i < 9'; do
        study 30 3 "y += arm * j / 9; if ($gap) y = \"NA\"" > data.csv
        expected=$(awk -F, 'NR > 1 { for (j = 4; j <= NF; j++) if ($j != "NA") {
                n[j]++; s[j] += $j; m[j, $2]++; t[j, $2] += $j; squares += $j^2 } }
            END { for (j in n) mean += s[j]^2 / n[j]; for (k in m) arms += t[k]^2 / m[k]
                printf "%.9f", (arms - mean) / (squares - mean) }' data.csv)
        holds "($(fmtr-test -n 9 'y() ~ arm' data.csv | tail -1 | cut -d, -f4) - $expected)^2 < 1e-14"
    done
}

@test "a term is tested at the mean of what it interacts with, and a coefficient as it is written" {
    study 60 4 'y += arm * (2 * dose - 7) * (j == 5)' > data.csv
    t_of() { fmtr-test -n 9 -T "$1" 'y() ~ arm * dose' data.csv | awk -F, '$1 == 5 { print $4 }'; }
    holds "$(t_of arm) > 5 && $(t_of armb) < -3"
}

@test "clusters and TFCE find a broad, faint effect" {
    study 60 5 'y -= arm * (j > 5 && j < 15)' > data.csv
    fmtr-test -e cluster:0.02 -T arm 'y() ~ arm' data.csv > clusters.csv
    [ "$(head -1 clusters.csv)" = cluster,size,peak,mass,p,from,to,t ]
    IFS=, read -r _ size _ mass p from to t < <(sed -n 2p clusters.csv)
    sum=$(fmtr-test -T arm 'y() ~ arm' data.csv |
        awk -F, "\$1 >= $from && \$1 <= $to { s += \$2 } END { print s }")
    holds "$from >= 6 && $to <= 14 && $size == $to - $from + 1 && $p < 0.01 && $t < 0 && ($mass / $sum - 1)^2 < 1e-4"
    [[ "$(fmtr-test -e tfce -T arm 'y() ~ arm' data.csv | flagged)" =~ ^(([6-9]|1[0-4])\ ){7,}$ ]]
    refused 2 'name its term' fmtr-test -e tfce 'y() ~ arm' data.csv
    refused 2 'cluster:LEVEL' fmtr-test -e cluster:0.95 -T arm 'y() ~ arm' data.csv
}

@test "clusters on a mesh follow its edges, and those of points their nearest" {
    study 40 6 'y += 9 * arm * (j == 1 || j == 2 || j == 11 || j == 12)' > data.csv
    # A strip of two rows, in which vertex 10 lies beside vertex 0.
    awk 'BEGIN { for (j = 0; j < 20; j++) print "v", j % 10, int(j / 10), 0
        for (j = 1; j < 10; j++) print "f", j, j + 1, j + 10 "\nf", j + 1, j + 11, j + 10 }' > strip.obj
    awk 'NR == 1 { print "x,y" } /^v/ { print $2 "," $3 }' strip.obj > points.csv
    for domain in points.csv strip.obj; do
        fmtr-basis -k 8 -o basis.npz "$domain"
        set -- -e cluster:1e-4 -T arm -b basis.npz 'y() ~ arm' data.csv
        fmtr-test "$@" > clusters.csv
        [ "$(tail -n +2 clusters.csv | cut -d, -f 1,2,5,7)" = '1,4,0.001,0:1 10:11' ]
    done
    fmtr-test -f vtk "$@" | grep -aq '^SCALARS cluster\|^cluster '
    ! command -v fmtr-plot || fmtr-plot -d strip.obj -f svg clusters.csv | grep -q '1 of 1 clusters'
}

@test "curves at irregular positions ask for a smoothed map" {
    fmtr-sim -p subjects=60,points=5,scatter=1 -o sim matern
    refused 2 '-p lambda' fmtr-test -T x 'y(u) ~ x' sim/data.csv
    holds "$(fmtr-test -n 99 -p lambda=0.01 -T x 'y(u) ~ x' sim/data.csv | flagged | wc -w) > 30"
}

@test "a contrast is a coefficient under another reference level, and pairs are corrected together" {
    study 45 7 'y += (i % 3 == 2) * (1 + (j == 6))' |
        awk -F, -v OFS=, 'NR > 1 { $2 = substr("abc", (NR - 2) % 3 + 1, 1) } 1' > data.csv
    fmtr-test -C 'armc - armb' -T 'armc - armb' 'y() ~ arm' data.csv > alone.csv
    same_table 1e-6 alone.csv <(sed s/,a,/,z,/ data.csv | fmtr-test -T armc 'y() ~ arm')
    fmtr-test -C arm -T 'armc - armb' 'y() ~ arm' data.csv | paste -d, alone.csv - > both.csv
    holds "$(awk -F, 'NR > 1 { bad += ($4 - $8)^2 > 1e-12 || $7 < $3; more += $7 > $3 }
        END { print bad " == 0 && " more " > 5" }' both.csv)"
    [ "$(fmtr-test -n 9 -C arm -T arm 'y() ~ arm' data.csv | cut -d, -f5 | uniq | wc -l)" = 4 ]
    [ "$(fmtr-test -C arm 'y() ~ arm' data.csv | awk -F, 'NR > 1 { printf "%s %d, ", $1, $3 < 0.01 }')" = \
        "arm 1, armb - arma 0, armc - arma 1, armc - armb 1, " ]
}

# spectra ACTION: Tecator, with z, which follows the fat, and a response y from the awk ACTION.
spectra() {
    awk -F, -v OFS=, -v seed="${2:-1}" '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
        NR == 1 { for (j = 1; j <= NF; j++) if ($j == "fat") at = j; print "y,z,lab", $0; next }
        { fat = ($at - 18) / 13; z = fat + normal(); lab = NR % 4; '"$1"'; print y, z, lab, $0 }
    ' "$DATA/tecator.csv"
}

# found: the terms of a table on standard input that have p < 0.01.
found() {
    awk -F, 'NR > 1 && $3 < 0.01 { printf "%s ", $1 }'
}

@test "a scalar response's curve and covariate are each tested given the other, under any loss" {
    while read -r loss response; do
        for cause in fat:nir z:z; do
            spectra "m = ${cause%:*}; y = $response" > data.csv
            [ "$(fmtr-test -l "$loss" 'y ~ nir() + z' data.csv | found)" = "${cause#*:} " ]
        done
    done <<'END'
gaussian m + normal()
binomial 3 * m > log(1 / uniform() - 1)
poisson int(exp(1 + m / 2) * 2 * uniform() + uniform())
huber m + normal() / sqrt(uniform()) / 2
quantile:0.7 m + normal() / 2
END
}

@test "a curve matters if its slopes cancel over the tasks, and rows in any order say so alike" {
    spectra 'y = (lab % 2 ? fat : -fat) + normal() / 2' > data.csv
    fmtr-test 'y ~ nir() + z | lab' data.csv > tasks.csv
    [ "$(found < tasks.csv)" = "nir " ]
    [ -z "$(fmtr-test 'y ~ nir() + z' data.csv | found)" ]
    same_table 1e-5 tasks.csv <({ head -1 data.csv && tail -n +2 data.csv | tac; } | fmtr-test 'y ~ nir() + z | lab')
    holds "$(fmtr-test 'fat + protein ~ nir()' data.csv | awk -F, '$5 == "fat" { print $4 }') > 0.95"
    refused 2 'function response' fmtr-test -T z 'y ~ nir() + z' data.csv
}

@test "sparse curves find nothing when the groups are seen at different points of a rough mean" {
    for seed in $(seq 20); do
        study 40 "$seed" 'if (uniform() > (j % 2 == arm ? 0.3 : 0.05)) y = "NA"' > data.csv
        fmtr-test -q -n 99 'y() ~ arm' data.csv | grep arm
    done > tests.csv
    holds "$(awk -F, '$3 <= 0.05' tests.csv | wc -l) <= 3"
}

@test "summaries give the whole's map, and those of scores alone ask for smoothing" {
    study 30 8 'y += 3 * arm * (j > 9)' > data.csv
    fmtr-basis -t bspline -k 8 -p from=1,to=20 -o basis.npz
    set -- -b basis.npz 'y() ~ arm'
    fmtr-reduce -o values.npz "$@" data.csv
    same_table 1e-6 <(fmtr-test -T arm "$@" values.npz) <(fmtr-test -T arm "$@" data.csv)
    fmtr-reduce -S -o scores.npz "$@" data.csv
    refused 2 '-p lambda' fmtr-test -T arm "$@" scores.npz
    set -- -T arm -p lambda=0 "$@"
    same_table 1e-6 <(fmtr-test "$@" scores.npz) <(fmtr-test "$@" data.csv)
    holds "$(fmtr-test -b basis.npz 'y() ~ arm' scores.npz | tail -1 | cut -d, -f3) < 0.01"
}

@test "a test tunes nothing, so only a fit says that REML overrides its criterion" {
    awk -v design=people -v seed=1 -v effect=1 \
        -f "$BATS_TEST_DIRNAME/../papers/inference/designs.awk" > people.csv
    fmtr-test -n 19 'y ~ x() + z + (1 | subject)' people.csv > tests.csv 2> notes
    [ "$(grep -c REML notes)" = 0 ]
    fmtr-fit -c gcv -o model.npz 'y ~ x() + z + (1 | subject)' people.csv 2> notes
    grep -q 'tuned by REML' notes
}
