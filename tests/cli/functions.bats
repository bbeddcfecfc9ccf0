#!/usr/bin/env bats
# Function responses: fits, bands, tests and shards.

load helpers

# curves ROWS MISSING [SEED]: 24-point curves with a rough mean, an effect of age and none of junk.
# A share MISSING of the values is NA, and the last rows alone have site c.
curves() {
    awk -v rows="$1" -v missing="$2" -v seed="${3:-1}" '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
        BEGIN {
            printf "id,age,junk,site,w"
            for (j = 1; j <= 24; j++) printf ",%d", j
            for (i = 1; i <= rows; i++) {
                age = normal(); shift = 0.3 * normal()
                site = i > 0.8 * rows ? "c" : i % 2 ? "a" : "b"
                printf "\nr%d,%.6f,%.6f,%s,%d", i, age, normal(), site, 1 + i % 3
                for (j = 1; j <= 24; j++) {
                    y = j * j % 7 + age * (j > 12) * sin((j - 12) / 4) + shift + 0.2 * normal()
                    printf (uniform() < missing ? ",NA" : ",%.6f"), y
                }
            }
            print ""
        }'
}

# long: the curves on standard input, with a row for each value.
long() {
    awk -F, 'NR == 1 { print "id,age,junk,site,w,t,y"; next }
        { for (j = 6; j <= NF; j++) if ($j != "NA") print $1 "," $2 "," $3 "," $4 "," $5 "," j - 5 "," $j }'
}

# bands ARGUMENT...: the coefficients of a fit, with simultaneous bands.
bands() {
    fmtr-fit -q "$@" | fmtr-coef -I 0.95 -S
}

@test "an effect is found, and the mean keeps the detail that the basis cannot hold" {
    for missing in 0 0.05 0.3; do
        curves 60 "$missing" | fmtr-fit -k 8 'y() ~ age' | fmtr-coef > found.csv
        holds "$(awk -F, '$1 == "age" { s += ($4 - ($3 > 12) * sin(($3 - 12) / 4))^2 }
            END { print s / 24 }' found.csv) < 0.01"
        holds "$(awk -F, '$1 == "(Intercept)" { s += ($4 - $3 * $3 % 7)^2 }
            END { print s / 24 }' found.csv) < 0.01"
    done
}

@test "the order of rows and the form of the table do not matter" {
    for missing in 0 0.1 0.7; do
        curves 40 "$missing" > wide.csv
        { head -1 wide.csv && tail -n +2 wide.csv | tac; } | long > long.csv
        bands -k 8 -w w 'y() ~ age + site' wide.csv > expected.csv
        bands -k 8 -w w 'y(t) ~ age + site' long.csv > found.csv
        same_table 1e-6 found.csv expected.csv
        fmtr-test -n 99 'y() ~ junk + site' wide.csv > expected.csv
        fmtr-test -n 99 'y(t) ~ junk + site' long.csv > found.csv
        same_table 1e-6 found.csv expected.csv
    done
}

@test "units, origins and labels do not matter" {
    curves 30 0.05 > data.csv
    awk -F, -v OFS=, -v CONVFMT=%.17g '
        NR == 1 { for (j = 6; j <= NF; j++) $j = 400 + 50 * $j }
        NR > 1 {
            $2 = 1990 - 10 * $2; sub("a", "z", $4)
            for (j = 6; j <= NF; j++) if ($j != "NA") $j = 273.15 + $j / 1e4
        } 1' data.csv > other.csv
    fmtr-fit -k 10 'y() ~ age * site' data.csv | fmtr-predict - data.csv | tail -n +2 > expected.csv
    fmtr-fit -k 10 'y() ~ age * site' other.csv | fmtr-predict - other.csv |
        awk -F, -v OFS=, -v CONVFMT=%.17g '
            NR > 1 { for (j = 2; j <= NF; j++) $j = ($j - 273.15) * 1e4; print }' > found.csv
    same_table 1e-5 <(echo && tail -n +2 found.csv) <(echo && tail -n +2 expected.csv)
}

@test "the best row of the search gives the same fit, with several bases and functions" {
    curves 30 0.1 | long | awk -F, '{ print $0 "," (NR > 1 ? 100 * $7 * $7 : "z") }' > data.csv
    fmtr-basis -t bspline -k 6 -p from=1,to=24 -o spline.npz
    fmtr-basis -t matern -k 8 -p from=1,to=24,nu=1.5 -o matern.npz
    set -- -b spline.npz -b matern.npz 'y(t) + z(t) ~ age' data.csv
    fmtr-gcv -c gcv "$@" > tuning.csv
    head -1 tuning.csv | grep -q 'lambda.age.y,.*basis.z'
    same_table 1e-9 <(bands -p @tuning.csv "$@") <(bands -c gcv "$@")
    fmtr-gcv "$@" > tuning.csv
    head -1 tuning.csv | grep -q '^basis.y,basis.z,edf'
    same_table 1e-9 <(bands -p @tuning.csv "$@") <(bands "$@")
}

@test "a coarse grid does not tune a kernel to spikes" {
    fmtr-sim -p setting=3,subjects=150,points=5 -o . matern
    fmtr-basis -t matern -k 30 -o basis.npz nodes.csv
    fmtr-fit -c gcv -b basis.npz -o model.npz 'y(u) ~ x - 1' data.csv
    holds "$(fact rho model.npz) > 0.3"
    fmtr-sim -s 140 -p setting=4,subjects=150,points=25 -o . matern
    fmtr-basis -t matern -k 30 nodes.csv | fmtr-fit -c gcv -b - -o model.npz 'y(u, v) ~ x - 1' data.csv
    holds "$(fact rho model.npz) > 0.8"
}

@test "a lambda can be given for all terms, for a term or for its one column" {
    curves 30 0 | grep -v ',c,' > data.csv
    fmtr-fit -p lambda=2,lambda.age=3,lambda.siteb=4 -o model.npz 'y() ~ age + site' data.csv
    [ "$(fact lambda model.npz) $(fact lambda.age model.npz) $(fact lambda.site model.npz)" = "2 3 4" ]
    refused 2 lambda.age fmtr-gcv -p lambda.sex=1 'y() ~ age' data.csv
}

@test "an offset is taken from the values and added to predictions" {
    raise() { awk -F, -v OFS=, -v CONVFMT=%.17g 'NR > 1 { for (j = 6; j <= NF; j++) if ($j != "NA") $j += $5 } 1'; }
    curves 20 0.02 > plain.csv
    raise < plain.csv > raised.csv
    bands 'y() ~ age' plain.csv > expected.csv
    same_table 1e-6 <(bands 'y() ~ age + offset(w)' raised.csv) expected.csv
    same_table 1e-6 <(long < raised.csv | bands 'y(t) ~ age + offset(w)') expected.csv
    same_table 1e-6 <(fmtr-gcv -O -c cv:2 'y() ~ age + offset(w)' raised.csv) \
        <(fmtr-gcv -O -c cv:2 'y() ~ age' plain.csv)
    fmtr-fit -o model.npz 'y() ~ age + offset(w)' raised.csv
    printf 'age,w\n1,5\n' > reference.csv
    [ "$(printf 'age,w\n1,7\n' | fmtr-predict -R reference.csv model.npz | tail -1 | tr , '\n' | uniq | xargs)" = '2 1' ]
}

@test "rows without a response or a covariate are counted" {
    curves 12 0 | sed '3s/,[-0-9.]*,/,NA,/; 5s/,[-0-9]*\.[0-9]*/,NA/3g' > data.csv
    fmtr-fit -o model.npz 'y() ~ age' data.csv 2> notes
    grep -q '2 of 12 rows' notes
    [ "$(fact rows model.npz) $(fact dropped model.npz)" = "10 2" ]
}

@test "constant and tiny data give a sound fit or a reason" {
    printf 'id,1,2,3,4\na,5,5,5,5\nb,5,NA,5,5\nc,5,5,5,5\n' | fmtr-fit 'y() ~ 1' | fmtr-coef > found.csv
    [ "$(tail -n +2 found.csv | cut -d, -f4 | uniq)" = 5 ]
    curves 1 0 | fmtr-fit -o one.npz 'y() ~ 1'
    refused 1 'too few' fmtr-coef -I 0.95 one.npz
    printf 'id,x,t,y\na,1,1,2\nb,2,2,3\nc,3,3,5\n' | fmtr-fit -o three.npz 'y(t) ~ x'
    refused 1 'too few' fmtr-coef -I 0.95 three.npz
    refused 1 'too small' fmtr-gcv 'y() ~ 1' <(printf '1,2,3\n0,0,0\n1e-200,0,2e-200\n')
    curves 2 0 > two.csv
    refused 1 'too few' fmtr-test 'y() ~ age' two.csv
}

@test "a level with one subject gets a band as wide as a subject's scatter" {
    curves 30 0 | sed '2s/,a,/,lone,/' | fmtr-fit 'y() ~ age + site' | fmtr-coef -I 0.95 -T sitelone > found.csv
    holds "$(awk -F, 'NR == 12 { print $5 }' found.csv) > 0.2"
}

@test "a band allows for an evident feature that the penalty removed" {
    curves 60 0 | fmtr-fit -p lambda.age=1e3 'y() ~ age' | fmtr-coef -I 0.95 -S -T age > found.csv
    awk -F, 'NR > 1 { b = ($3 > 12) * sin(($3 - 12) / 4); if (b < $6 || b > $7) exit 1 }' found.csv
}

@test "a band holds a faint effect that the penalty flattened, and the estimate too" {
    fmtr-sim -p subjects=100,points=200 -o . shapes
    fmtr-basis -k 120 -p r=1.5 -o basis.npz face.obj
    fmtr-fit -b basis.npz -m shape=faces.npy -p lambda=1e-3,lambda.age:weight=1e3 -o model.npz \
        "$(cat formula.txt)" people.csv
    grep ^age:weight truth.csv > faint.csv
    fmtr-coef -I 0.999 -S -T age:weight model.npz | tail -n +2 | paste -d, - faint.csv |
        awk -F, '$13 < $6 || $13 > $7 || $4 < $6 || $4 > $7 { exit 1 }'
}

@test "copies of a subject's curve add no confidence" {
    curves 30 0 > once.csv
    { cat once.csv && tail -n +2 once.csv; } > twice.csv
    set -- -k 24 -p lambda=1e-3 'y() ~ age + junk'
    for random in 0 1; do
        same_table 1e-6 <(fmtr-fit -p "random=$random" "$@" twice.csv | fmtr-coef -I 0.95) \
            <(fmtr-fit "$@" once.csv | fmtr-coef -I 0.95)
    done
}

@test "out-of-fold errors are about the noise" {
    curves 30 0.05 | fmtr-gcv -O -c cv:3 'y() ~ age' > errors.csv
    mean=$(awk -F, 'NR > 1 { s += $NF } END { print s / (NR - 1) }' errors.csv)
    holds "$(wc -l < errors.csv) == 31 && $mean > 0.08 && $mean < 0.25"
}

@test "a test finds an effect where it is, and no other" {
    curves 60 0.02 > data.csv
    fmtr-test -n 199 'y() ~ age + junk + site' data.csv > terms.csv
    [ "$(awk -F, 'NR > 1 { printf "%s %d ", $1, $3 < 0.01 }' terms.csv)" = "age 1 junk 0 site 0 " ]
    fmtr-test -n 199 -T age 'y() ~ age + junk' data.csv > map.csv
    [ "$(awk -F, '$1 == 3 || $1 == 18 { printf "%d", $3 < 0.01 }' map.csv)" = 01 ]
    refused 2 'no term "sex"' fmtr-test -T sex 'y() ~ age' data.csv
}

@test "masked points are NA in coefficients and maps" {
    fmtr-sim -p subjects=20,points=150 -o d shapes
    seq 150 | awk '{ print ($1 > 10) }' > mask.txt
    fmtr-basis -k 20 -X mask.txt -o basis.npz d/face.obj
    set -- -b basis.npz -m shape=d/faces.npy 'shape() ~ age' d/people.csv
    bands "$@" > found.csv
    [ "$(grep -c NA,NA,NA,NA found.csv) $(grep -c NA found.csv)" = "60 60" ]
    [ "$(fmtr-test -n 19 -T age "$@" | grep -c NA,NA)" = 10 ]
}

@test "a fold that holds all of a level learns nothing from it" {
    curves 12 0 | sed '2s/,a,/,lone,/' | awk -F, -v OFS=, 'NR == 2 { for (j = 6; j <= NF; j++) $j += 9 * sin(j / 2) } 1' > data.csv
    score() { fmtr-gcv -p "lambda=$1" -c cv 'y() ~ site' data.csv | awk -F, 'NR == 2 { print $NF }'; }
    holds "$(score 1e-14) > 0.8 * $(score 1e-6)"
}

@test "shards give the fit and the tests of the whole" {
    fmtr-basis -t bspline -k 9 -p from=1,to=24 -o basis.npz
    curves 40 0.1 | sed '3s/,[-0-9.]*,/,NA,/' > wide.csv
    curves 40 0.8 | long > long.csv
    for form in 'y():wide.csv' 'y(t):long.csv'; do
        set -- -b basis.npz -w w "${form%:*} ~ age + junk + site"
        for part in 1 2 3; do
            fmtr-reduce -N "$part/3" -o "$part.npz" "$@" "${form#*:}"
        done
        same_table 1e-6 <(bands "$@" 3.npz 1.npz 2.npz) <(bands "$@" "${form#*:}")
        same_table 1e-6 <(fmtr-test -n 49 "$@" [123].npz) <(fmtr-test -n 49 "$@" "${form#*:}")
    done
    [ "$(fact part 2.npz)" = 2 ]
}

@test "missing, repeated and mismatched shards are refused" {
    curves 20 0 > data.csv
    fmtr-basis -t bspline -k 6 -p from=1,to=24 -o basis.npz
    fmtr-basis -t bspline -k 6 -p from=0,to=24 -o other.npz
    fmtr-basis -t matern -k 6 -p from=1,to=24 -o loose.npz
    set -- -b basis.npz 'y() ~ age'
    fmtr-reduce -N 1/2 -o 1.npz "$@" data.csv
    fmtr-reduce -N 2/2 -o 2.npz "$@" data.csv
    fmtr-reduce -o all.npz "$@" data.csv
    refused 1 'shard 1 of 2 is missing' fmtr-gcv "$@" 2.npz
    refused 1 repeated fmtr-gcv "$@" 1.npz 2.npz 1.npz
    refused 1 repeated fmtr-gcv "$@" all.npz all.npz
    refused 1 'different divisions' fmtr-gcv "$@" 1.npz 2.npz all.npz
    head -n 20 data.csv | fmtr-reduce -N 2/2 -o stale.npz "$@"
    refused 1 'from 19' fmtr-gcv "$@" 1.npz stale.npz
    sed 2,17d data.csv | fmtr-reduce -o some.npz "$@"
    refused 1 'both hold' fmtr-gcv "$@" all.npz some.npz
    long < data.csv | sed -n 1,200p | fmtr-reduce -o head.npz -b basis.npz 'y(t) ~ age'
    long < data.csv | sed 2,200d | fmtr-reduce -o tail.npz -b basis.npz 'y(t) ~ age'
    refused 1 '"r9"' fmtr-gcv -b basis.npz 'y(t) ~ age' head.npz tail.npz
    refused 1 'another basis' fmtr-gcv -b other.npz 'y() ~ age' all.npz
    refused 1 'same variables' fmtr-gcv -b basis.npz 'y() ~ junk' all.npz
    refused 1 '"w"' fmtr-gcv -w w "$@" all.npz
    refused 2 '-b BASIS' fmtr-gcv 'y() ~ age' all.npz
    refused 1 'cannot tune' fmtr-reduce -b loose.npz -o x.npz 'y() ~ age' data.csv
    refused 2 -N fmtr-reduce -N 3/2 "$@" data.csv
}

@test "a mean's standard error is the textbook's" {
    # Flat curves at the heights 1 to 9, whose variance is 7.5.
    seq 9 | awk 'BEGIN { print "1,2,3,4,5" } { print $1 "," $1 "," $1 "," $1 "," $1 }' |
        fmtr-fit 'y() ~ 1' | fmtr-coef -I 0.95 > found.csv
    holds "($(awk -F, 'END { print $5 }' found.csv) - sqrt(7.5 / 9))^2 < 1e-10"
}
