#!/usr/bin/env bats
# Function responses, where the domain has a part without data.

load helpers

@test "where nothing is seen the estimate is not wild" {
    seq 100 | sed '1i u' | fmtr-basis -t sobolev -k 40 -o basis.npz
    awk -v seed=1 '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        BEGIN {
            printf "site"
            for (j = 1; j <= 100; j++) printf ",%d", j
            for (i = 1; i <= 40; i++) {
                printf "\n%s", i % 2 ? "b" : "a"
                for (j = 1; j <= 100; j++)
                    printf (j >= 47 && j <= 72 ? ",NA" : ",%.6f"), i % 2 * j / 100 + 3 * uniform()
            }
            print ""
        }' > data.csv
    for basis in "" "-b basis.npz"; do
        # shellcheck disable=SC2086
        fmtr-fit $basis 'y() ~ site' data.csv | fmtr-coef > found.csv
        holds "$(awk -F, '$1 == "siteb" && $4 != "NA" && $4^2 > most { most = $4^2 } END { print most }' found.csv) < 3"
    done
}

@test "sparse curves are not wild in a stretch without values" {
    for start in 1 2 3 4 5 6; do
        awk -v seed="$start" '
            function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
            BEGIN {
                print "id,t,y"
                for (i = 0; i < 300; i++) {
                    t = 1.5 * uniform() + 3 * (i % 2)
                    print int(i / 5) "," t "," sin(t) + uniform() - 0.5
                }
            }' | fmtr-fit 'y(t) ~ 1' | fmtr-coef > found.csv
        holds "$(awk -F, 'NR > 1 { sum += ($4 - sin($3))^2 } END { print sum / (NR - 1) }' found.csv) < 0.15"
    done
}

@test "values that are all 0 have effects of 0" {
    printf 'x,1,2,3,4\n1,0,0,0,0\n2,0,NA,0,0\n4,0,0,0,0\n' | fmtr-fit 'y() ~ x' | fmtr-coef > found.csv
    [ "$(tail -n +2 found.csv | cut -d, -f4 | uniq)" = 0 ]
}
