#!/usr/bin/env bats
# Files that are a little untidy, and files that only look tidy.

load helpers

# A table, and a matrix whose columns have names but no positions.
named_matrix() {
    printf '%s\n' id,y a,1 b,3 c,2 d,6 e,4 f,8 > table.csv
    printf '%s\n' id,red,green,blue,grey a,1,2,4,1 b,2,4,5,3 c,4,5,8,2 d,4,7,9,7 e,3,1,2,5 \
        f,6,6,1,9 > bands.csv
}

@test "a column of remarks in a matrix or a tuning table changes nothing" {
    named_matrix
    sed '1s/$/,remarks/; 2,$s/$/,/; 4s/$/run again/' bands.csv > remarked.csv
    fmtr-gcv -c gcv -m x=bands.csv 'y ~ x()' table.csv > tuning.csv
    sed '1s/$/,remarks/; 2,$s/$/,/; 2s/$/the best/' tuning.csv > chosen.csv
    fmtr-fit -p @tuning.csv -m x=bands.csv 'y ~ x()' table.csv | fmtr-coef > clean.csv
    fmtr-fit -p @chosen.csv -m x=remarked.csv 'y ~ x()' table.csv | fmtr-coef | cmp - clean.csv
    sed '2s/,2,/,oops,/' bands.csv > mistyped.csv
    refused 1 oops fmtr-fit -m x=mistyped.csv 'y ~ x()' table.csv
}

@test "an empty line in a list of positions is passed over" {
    fmtr-fit 'tmax() ~ 1' "$DATA/climate.csv" > model.npz
    printf '%s\n' month 1 '' 2.5 4 > at.csv
    fmtr-coef -a at.csv model.npz | cmp - <(fmtr-coef -a 1,2.5,4 model.npz)
}

@test "shards whose matrices order their columns differently are refused" {
    named_matrix
    fmtr-basis -t bspline -k 4 -p from=0,to=3 -o basis.npz
    sed 1s/red,green/green,red/ bands.csv > swapped.csv
    for model in 'y ~ x()' 'x() ~ y'; do
        fmtr-reduce -b basis.npz -N 1/2 -m x=bands.csv "$model" table.csv > first.npz
        fmtr-reduce -b basis.npz -N 2/2 -m x=swapped.csv "$model" table.csv > second.npz
        refused 1 '"red" in first.npz and "green"' fmtr-fit -b basis.npz "$model" first.npz second.npz
    done
}

@test "long data that pass midnight are refused, but not if counted on or shuffled" {
    night() {
        echo id,t,y
        for id in 1 2 3; do
            for time; do echo "$id,$time,$((id * ${time%:*} % 7))"; done
        done
    }
    night 22:00 23:00 0:00 1:00 > wrapped.csv
    refused 1 'wrapped.csv:4: column "t" seems to be past midnight' fmtr-fit 'y(t) ~ 1' wrapped.csv
    night 22:00 23:00 24:00 25:00 | fmtr-fit 'y(t) ~ 1' > counted.npz
    night 22:00 3:00 15:00 10:00 | fmtr-fit 'y(t) ~ 1' > shuffled.npz
}

@test "no statistic below a table is fitted, whatever its name" {
    head -n 41 "$DATA/climate.csv" > clean.csv
    # foot MEAN SD: the table with those two rows below it.
    foot() {
        awk -F, -v mean="$1" -v sd="$2" '{ print } NR > 1 { for (j = 2; j <= NF; j++) { s[j] += $j; q[j] += $j ^ 2 } }
            END { for (j = 2; j <= NF; j++) { mean = mean "," (q[j] ? s[j] / 40 : "")
                sd = sd "," (q[j] ? sqrt((q[j] - s[j] ^ 2 / 40) / 39) : "") }
            print mean; print sd }' clean.csv
    }
    fmtr-fit 'tmax() ~ latitude' clean.csv | fmtr-coef > expected
    foot Average 'St. Dev.' | fmtr-fit 'tmax() ~ latitude' | fmtr-coef | cmp - expected
    foot Mean Spread > half.csv
    refused 1 'half.csv:43: the row comes after the "mean"' fmtr-fit -o model.npz 'tmax() ~ latitude' half.csv
    foot Mittelwert Streuung > unknown.csv
    refused 1 'unknown.csv:42: the row is the mean' fmtr-fit -o model.npz 'tmax() ~ latitude' unknown.csv
}

@test "a first row of failed numbers is no row of units" {
    for word in '#DIV/0!' n.d. -; do
        awk -F, -v OFS=, -v word="$word" 'NR == 2 { for (j = 2; j <= NF; j++) $j = word } 1' \
            "$DATA/tecator.csv" > data.csv
        refused 1 'data.csv:2:' fmtr-fit -o model.npz 'fat ~ nir()' data.csv
    done
}

@test "a matrix without a header is refused if its first column may be ids or row numbers" {
    printf '%s\n' id,a 11,0 12,1 13,2 14,0 15,1 16,2 > people.csv
    printf '%s\n' {13,11,12,16,15,14},2.5,7,1 > ids.csv
    printf '%s\n' {0..5},2.5,7,1 > numbers.csv
    for file in ids.csv numbers.csv; do
        refused 1 'ids or row numbers' fmtr-fit -m "y=$file" -o model.npz 'y() ~ a' people.csv
    done
}
