#!/usr/bin/env bats
# Function responses: random curves, what the data cannot determine, and what a model reveals.

load helpers

# visits SUBJECTS [MISSING]: 12-point curves at up to four visits.  Subjects with a low level leave
# after two, and nothing changes with the years.  A share MISSING of the values is NA.
visits() {
    awk -v subjects="$1" -v missing="${2:-0}" -v seed=7 '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
        BEGIN {
            print "subject,site,years,age,1,2,3,4,5,6,7,8,9,10,11,12"
            for (s = 1; s <= subjects; s++) {
                level = 3 * normal(); age = normal()
                for (v = 0; v < (level < 0 ? 2 : 4); v++) {
                    printf "S%d,%d,%d,%.5f", s, s % 5, v, age
                    for (j = 1; j <= 12; j++)
                        printf (uniform() < missing ? ",NA" : ",%.6f"), sin(j) + level + 0.3 * normal()
                    print ""
                }
            }
        }'
}

# mean_slope ARGUMENT...: the mean over the points of the coefficient of years.
mean_slope() {
    fmtr-fit -q "$@" | fmtr-coef -T years | awk -F, 'NR > 1 { s += $4 } END { print s / (NR - 1) }'
}

@test "a random curve removes the bias of dropout, with gaps and on sparse curves" {
    for missing in 0 0.2 0.93; do
        visits 90 "$missing" > data.csv
        holds "($(mean_slope 'y() ~ years' data.csv))^2 < 0.1^2"
        holds "($(mean_slope -c gcv 'y() ~ years + (1 | subject)' data.csv))^2 < 0.1^2"
        holds "$(mean_slope -c gcv 'y() ~ years' data.csv) > 0.5"
        fmtr-fit -o model.npz 'y() ~ years' data.csv
        holds "($(fact 'variance.subject.(Intercept)' model.npz) / 9 - 1)^2 < 0.4^2"
        holds "($(fact variance.residual model.npz) / 0.09 - 1)^2 < 0.4^2"
    done
}

@test "the table of a search keeps the random curve, and shards give the whole's" {
    fmtr-basis -t bspline -k 6 -p from=1,to=12 -o basis.npz
    bands() { fmtr-fit -q "$@" | fmtr-coef -I 0.95 -S; }
    for missing in 0.1 0.8; do
        visits 30 "$missing" > data.csv
        fmtr-gcv 'y() ~ years' data.csv > tuning.csv
        same_table 1e-6 <(bands -p @tuning.csv 'y() ~ years' data.csv) <(bands 'y() ~ years' data.csv)
        set -- -b basis.npz 'y() ~ years + (1 + years | subject)'
        fmtr-reduce -N 1/2 -o 1.npz "$@" data.csv
        fmtr-reduce -N 2/2 -o 2.npz "$@" data.csv
        same_table 1e-4 <(bands "$@" 2.npz 1.npz) <(bands "$@" data.csv)
    done
}

@test "summaries of scores alone give bands as wide as the values do" {
    visits 30 0.05 > data.csv
    fmtr-basis -t bspline -k 6 -p from=1,to=12 -o basis.npz
    set -- -b basis.npz 'y() ~ years'
    fmtr-reduce -S -o scores.npz "$@" data.csv
    fmtr-reduce -o values.npz "$@" data.csv
    holds "$(wc -c < scores.npz) < $(wc -c < values.npz)"
    se() { fmtr-fit -q "$@" | fmtr-coef -I 0.95 -T years | awk -F, '{ s += $5 } END { print s }'; }
    holds "($(se "$@" scores.npz) / $(se "$@" values.npz) - 1)^2 < 0.2^2"
}

@test "a variance that the design cannot identify is refused by name" {
    visits 12 > data.csv
    refused 1 'fixed terms give each' fmtr-gcv 'y() ~ subject + (1 | subject)' data.csv
    refused 1 'one value of age' fmtr-gcv 'y() ~ years + (1 + age | subject)' data.csv
    refused 1 'must lie within' fmtr-gcv 'y() ~ age + (1 | subject) + (1 | years)' data.csv
    refused 1 'no more rows' fmtr-gcv 'y() ~ age + (1 | subject)' <(awk -F, '$3 < 1 || NR == 1' data.csv)
    refused 1 'only one group' fmtr-gcv 'y() ~ age + (1 | site)' <(awk -F, '$2 == 1 || NR == 1' data.csv)
}

@test "two conditions within subjects get the paired t's interval" {
    visits 10 | awk -F, '$3 < 2 || NR == 1' > data.csv
    half=$(awk -F, 'NR > 1 { d = $5 - last; last = $5 } $3 == 1 { s += d; q += d * d }
        END { printf "%.9f", 2.262157163 * sqrt((q - s * s / 10) / 90) }' data.csv)
    for terms in years 'years + subject' 'years + (1 | subject)'; do
        found=$(fmtr-fit -k 12 -p lambda=0 "y() ~ $terms" data.csv | fmtr-coef -I 0.95 -T years |
            awk -F, 'NR == 2 { printf "%.9f", ($7 - $6) / 2 }')
        holds "($found / $half - 1)^2 < 1e-12"
    done
    fmtr-fit -o model.npz 'y() ~ years + subject' data.csv 2> notes
    grep 'own curve' notes
}

@test "a factor of many subjects is absorbed, and gives the slope within them" {
    visits 120 > data.csv
    fmtr-fit -k 12 -p lambda=0,random=1 -o model.npz 'y() ~ factor(subject) + scale(years)' data.csv
    awk -F, 'NR > 1 { n[$1]++; x[$1] += $3; y[$1] += $5; xy += $3 * $5; xx += $3 * $3; t += $3 }
        END { for (s in n) { xy -= x[s] * y[s] / n[s]; xx -= x[s] * x[s] / n[s] } print xy / xx }' \
        OFMT=%.12g data.csv > slope
    found=$(printf 'years\n0\n1\n' | fmtr-predict model.npz |
        awk -F, '{ d = $1 - last; last = $1 } END { printf "%.12g", d }')
    holds "($found - $(cat slope))^2 < 1e-16"
    [ "$(fmtr-coef model.npz | wc -l)" = 25 ]
    refused 1 'age is collinear with subject' fmtr-gcv 'y() ~ subject + age' data.csv
}

@test "a stretch that a group lacks is NA for that group alone" {
    visits 40 | awk -F, -v OFS=, '$3 < 1 || NR == 1 {
        if (NR > 1) $2 = $2 < 2 ? "a" : "b"
        for (j = 11; $2 == "a" && j <= NF; j++) $j = "NA"
        print }' > data.csv
    fmtr-fit -o model.npz 'y() ~ site + age' data.csv
    [ "$(fmtr-coef -I 0.95 model.npz | awk -F, '/NA,NA,NA,NA/ { print $1, ($3 > 6) }' | uniq -c | xargs)" = \
        "6 (Intercept) 1 6 siteb 1" ]
    printf 'site,age\na,0\nb,0\n' | fmtr-predict -I 0.95 model.npz > found.csv
    [ "$(awk '{ print gsub("NA", "") }' found.csv | xargs)" = "0 18 0" ]
    grep -v ',a,' data.csv | fmtr-fit 'y() ~ age' | fmtr-coef -I 0.95 -T age | sed 2,7d | cut -d, -f5 > alone.csv
    same_table 1e-7 <(fmtr-coef -I 0.95 -T age model.npz | sed 2,7d | cut -d, -f5) alone.csv
}

@test "irregular times are reported on a grid, and the model does not grow with them" {
    for subjects in 100 300; do
        awk -v n="$subjects" 'BEGIN { print "id,t,y"; for (i = 0; i < 4 * n; i++) {
            t = (i * 0.6180339887) % 1; print int(i / 4) "," t "," sin(6 * t) + sin(i * i) } }' |
            fmtr-fit -o "$subjects.npz" 'y(t) ~ 1'
    done
    holds "$(wc -c < 300.npz) < 1.01 * $(wc -c < 100.npz)"
    fmtr-coef -I 0.99 -S 300.npz > found.csv
    [ "$(wc -l < found.csv)" = 102 ]
    awk -F, 'NR > 1 && (sin(6 * $3) < $6 || sin(6 * $3) > $7 || $5 > 0.5) { exit 1 }' found.csv
}

@test "no subject follows from a model with fewer of them than basis functions or covariances" {
    /usr/bin/python3 "$BATS_TEST_DIRNAME/recover.py"
}
