#!/usr/bin/env bats
# Every way of giving the same data gives the same fit.

load helpers

# Ten subjects at six points, as whole numbers so that every format holds them exactly: values.csv
# is bare, people.csv has the scalars, and wide.csv both.  expected.csv has the coefficients.
sample() {
    awk 'BEGIN {
        print "id,age,sex,y" > "people.csv"
        for (i = 1; i <= 10; i++) {
            age = 20 + i * i % 31
            print "s" i "," age "," (i % 2 ? "f" : "m") "," (i * 37 % 11 + age) > "people.csv"
            for (j = 0; j < 6; j++)
                printf "%d%s", 1 + age * j + (i * i * 7 + j * j * i * 13) % 23, j < 5 ? "," : "\n"
        }
    }' > values.csv
    { echo x_0,x_1,x_2,x_3,x_4,x_5; cat values.csv; } | paste -d, people.csv - > wide.csv
    coefficients wide.csv > expected.csv
}

coefficients() {
    fmtr-fit "${@:1:$#-1}" "${FORMULA:-x() ~ age + sex}" "${@: -1}" | fmtr-coef
}

agrees() {
    coefficients "$@" > found.csv
    same_table 1e-6 found.csv expected.csv
}

transpose() {
    awk -F, '{ for (j = 1; j <= NF; j++) row[j] = row[j] (NR > 1 ? "," : "") $j }
             END { for (j = 1; j <= NF; j++) print row[j] }' "$@"
}

# The header, then the rows from last to first.
reversed() {
    awk 'NR == 1 { print; next } { row[NR] = $0 } END { for (i = NR; i > 1; i--) print row[i] }'
}

# words int|float: whole numbers on standard input as big-endian words of four bytes.
words() {
    printf %b "$(tr ', ' '\n' | awk -v type="$1" '{
        x = $1
        if (type == "float" && x) {
            for (e = 0; 2 ^ (e + 1) <= x; e++) continue
            x = (126 + e + x / 2 ^ e) * 2 ^ 23
        }
        for (b = 3; b >= 0; b--) printf "\\x%02x", int(x / 256 ^ b) % 256
    }')"
}

# npy FORTRAN SHAPE
npy() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
        "{'descr': '>f4', 'fortran_order': $1, 'shape': ($2), }"
    words float
}

# mgh POINTS FRAMES
mgh() {
    echo "1 $1 1 1 $2 3 0" | words int
    head -c 256 /dev/zero
    words float
}

lengthen() {
    awk -F, -v OFS=, 'NR == 1 { print $1, $2, $3, $4, "t", "x"; next }
                      { for (j = 0; j < 6; j++) print $1, $2, $3, $4, j, $(5 + j) }' "$@"
}

@test "arrays pair with the table by row" {
    sample
    npy False '10, 6' < values.csv > c.npy
    agrees -m x=c.npy people.csv
    transpose values.csv | npy True '10, 6' | agrees -m x=- people.csv
    npy False '10, 6, 1' < values.csv | gzip | agrees -m x=- people.csv
    mgh 6 10 < values.csv | gzip > x.mgz
    agrees -m x=x.mgz people.csv
    agrees -m x=values.csv people.csv

    transpose values.csv | npy False '6, 10' > t.npy
    refused 1 'transpose the array' fmtr-fit -m x=t.npy 'x() ~ age' people.csv
    head -c 300 c.npy > cut.npy
    refused 1 cut.npy fmtr-fit -m x=cut.npy 'x() ~ age' people.csv
}

@test "the last of three axes is the outputs, in either order" {
    sample
    tr , '\n' < values.csv | awk '{ print $1 "," 2 * $1 }' | npy False '10, 6, 2' > c.npy
    transpose values.csv | tr , '\n' > first
    awk '{ print 2 * $1 }' first | cat first - | npy True '10, 6, 2' > fortran.npy
    coefficients -c gcv wide.csv > expected.csv
    coefficients -c gcv -m x=c.npy people.csv > both.csv
    coefficients -c gcv -m x=fortran.npy people.csv | cmp - both.csv
    sed '/,x_2,/d; s/,x_1,/,x,/' both.csv > found.csv
    same_table 1e-6 found.csv expected.csv
}

@test "a labelled matrix joins on the id along either edge, in both models" {
    sample
    cut -d, -f1,5- wide.csv | reversed > down.csv
    sed '1s/x_//g; 1s/id/nm/' down.csv | transpose | reversed > across.csv
    for FORMULA in 'x() ~ age + sex' 'y ~ x()'; do
        coefficients wide.csv > expected.csv
        agrees -m x=down.csv people.csv
        agrees -m x=across.csv people.csv
        agrees -m x=wide.csv people.csv
    done
    sed /^s3,/d down.csv | fmtr-fit -m x=- 'x() ~ age' people.csv 2> notes > model.npz
    grep '"s3"' notes
    [ "$(fact dropped model.npz)" = 1 ]
}

@test "numbers that match no id are not taken for values" {
    sample
    { echo id,V1,V2,V3,V4,V5,V6; seq 10 | paste -d, - values.csv; } > numbered.csv
    refused 1 'numbered.csv:2: "1" is no id' fmtr-fit -m x=numbered.csv 'x() ~ 1' people.csv
}

@test "several id columns group long rows and join a matrix" {
    sample
    awk -F, -v OFS=, '{ $1 = NR == 1 ? "family" : int(NR / 2); $4 = NR == 1 ? "child" : NR % 2 } 1' \
        wide.csv > families.csv
    cut -d, -f1,4- families.csv | reversed > matrix.csv
    cut -d, -f1-4 families.csv | agrees -G none -i family,child -m x=matrix.csv -
    lengthen families.csv | FORMULA='x(t) ~ age + sex' agrees -G none -i family,child -
}

@test "a column names a file of any kind for each row" {
    sample
    local i=0 row
    while read -r row; do
        i=$((i + 1))
        case $((i % 4)) in
        0) tr , '\n' <<< "$row" ;;
        1) mgh 6 1 <<< "$row" ;;
        2) printf '\xff\xff\xff'; words int <<< '6 0 1'; words float <<< "$row" ;;
        3) echo '<?xml version="1.0"?><GIFTI><DataArray Intent="NIFTI_INTENT_SHAPE" Dim0="6"
                 DataType="NIFTI_TYPE_FLOAT32" Dimensionality="1" Encoding="ASCII"' \
                 "><Data>${row//,/ }</Data></DataArray></GIFTI>" ;;
        esac > "s$i"
    done < values.csv
    sed 's/^\([^,]*\).*/&,\1/; 1s/id$/file/' people.csv > files.csv
    agrees -m x=@file files.csv

    sed '3s/s2$//' files.csv | fmtr-fit -m x=@file 'x() ~ age' > model.npz
    [ "$(fact dropped model.npz)" = 1 ]
    seq 5 > s4
    refused 1 's4 has 5 points' fmtr-fit -m x=@file 'x() ~ age' files.csv
    rm s4
    refused 1 's4: No such file' fmtr-fit -m x=@file 'x() ~ age' files.csv
}

@test "several files, each in its own dialect and order, are one table" {
    sample
    head -n 5 wide.csv > a.csv
    sed 2,5d wide.csv | transpose | tac | transpose | tr , ';' > b.csv
    fmtr-fit 'x() ~ age + sex' b.csv - < a.csv | fmtr-coef > found.csv
    same_table 1e-6 found.csv expected.csv
    sed -i 1s/x_5/x_6/ a.csv
    refused 1 'a.csv:1: the positions' fmtr-fit 'x() ~ age' b.csv a.csv
}

@test "long rows in any order give the wide fit, in both models" {
    sample
    lengthen wide.csv | reversed > long.csv
    FORMULA='x(t) ~ age + sex' agrees long.csv
    FORMULA='y ~ x()' coefficients wide.csv > expected.csv
    FORMULA='y ~ x(t)' agrees long.csv
}

@test "NA and 007 are ids, and tasks if the graph names them" {
    sample
    sed 's/^s1,/NA,/; s/^s2,/007,/; s/^s3,/8,/; s/^s4,/null,/' wide.csv > odd.csv
    lengthen odd.csv | FORMULA='x(t) ~ age + sex' agrees -
    cut -d, -f1-4 odd.csv | agrees -m x=odd.csv -
    fmtr-fit 'y ~ x()' odd.csv | fmtr-predict - odd.csv | cut -d, -f1 | cmp - <(cut -d, -f1 odd.csv)

    sed 's/,f,/,NA,/; s/,m,/,007,/' wide.csv > tasks.csv
    printf 'from,to\nNA,007\n' | fmtr-fit -g - 'y ~ x() | sex' tasks.csv > model.npz
    [ "$(fact dropped model.npz)" = 0 ]
    fmtr-predict model.npz tasks.csv | grep '^s1,NA,[0-9]'
    printf 'from,to\nNA,7\n' | refused 1 '"007"' fmtr-fit -g - 'y ~ x() | sex' tasks.csv
}

@test "units and origins do not matter, and impossible magnitudes are refused" {
    sample
    rescale() {
        awk -F, -v OFS=, -v CONVFMT=%.17g -v a="$1" -v x="$2" \
            'NR > 1 { $2 = ($2 + 1e6) * a; for (j = 5; j <= NF; j++) $j = ($j + 1e4) * x } 1' wide.csv
    }
    rescale 1e-40 1e40 > scaled.csv
    fmtr-fit 'y ~ x() + age' wide.csv | fmtr-predict -I 0.9 - wide.csv > expected.csv
    fmtr-fit 'y ~ x() + age' scaled.csv | fmtr-predict -I 0.9 - scaled.csv > found.csv
    same_table 1e-6 found.csv expected.csv
    rescale 1 1e-200 | refused 1 '"x" is too small' fmtr-fit 'x() ~ age'
    rescale 1e120 1 | refused 1 '"age" is too large' fmtr-fit 'y ~ x() + age'
}

@test "rows of empty cells are counted, and a cut in the last cell is pointed out" {
    sample
    sed '4s/[^,]//g' wide.csv | fmtr-fit 'x() ~ age' 2> notes > model.npz
    grep '1 row of empty cells' notes
    printf 'age\n30\n4' | fmtr-predict model.npz 2>&1 > /dev/null | grep ':3: .*cut off'
}

@test "a header beside the positions that may be one is pointed out" {
    sed '1s/,850,/,about 850,/' "$DATA/tecator.csv" > garbled.csv
    fmtr-fit -o model.npz 'fat ~ nir()' garbled.csv 2> notes
    grep -F '"about 850" is not read as a position' notes
}

@test "a matrix's named columns are found by name in predicting" {
    sample
    cut -d, -f1,5- wide.csv | sed '1s/.*/id,Fz,Cz,Pz,Oz,T7,T8/' > named.csv
    fmtr-fit -m x=named.csv 'y ~ x()' people.csv > model.npz
    fmtr-fit 'y ~ x()' wide.csv | fmtr-predict - wide.csv > expected.csv
    awk -F, -v OFS=, '{ print $1, $4, $7, $2, $3, $6, $5 }' named.csv |
        fmtr-predict -m x=- model.npz people.csv > found.csv
    same_table 1e-9 found.csv expected.csv
    sed 1s/Oz/O1/ named.csv | refused 1 'no point "Oz"' fmtr-predict -m x=- model.npz people.csv
}

@test "long curves join a table of people, in both models and in predicting" {
    sample
    { lengthen wide.csv; echo stranger,0,0,0,99,1; } | cut -d, -f1,5,6 | reversed > long.csv
    FORMULA='x(t) ~ age + sex' agrees -m x=long.csv people.csv
    for task in '' '| sex'; do
        fmtr-fit "y ~ x() $task" wide.csv | fmtr-predict - wide.csv > expected.csv
        fmtr-fit -m x=long.csv "y ~ x(t) $task" people.csv |
            fmtr-predict -m x=long.csv - people.csv > found.csv
        same_table 1e-6 found.csv expected.csv
    done
    sed /^s3,/d long.csv | fmtr-fit -m x=- 'x(t) ~ age' people.csv > model.npz
    [ "$(fact dropped model.npz)" = 1 ]
    sed s/^s/p/ long.csv | refused 1 'shares no id' fmtr-fit -m x=- 'x(t) ~ age' people.csv
    sed s/^s3/s4/ people.csv | refused 1 '"s4" is on line' fmtr-fit -m x=long.csv 'x(t) ~ age'
}

@test "files joined by cat are one table, and a file given twice is refused" {
    sample
    { head -n 5 wide.csv; sed 2,5d wide.csv; } | agrees -
    cp wide.csv copy.csv
    refused 1 'copy.csv: has the same rows as wide.csv' fmtr-fit 'x() ~ age' wide.csv copy.csv
    cat wide.csv copy.csv | refused 1 ':13: from here on' fmtr-fit 'x() ~ age'
}

@test "dates are days, in the data, for a basis and for -a" {
    sample
    lengthen wide.csv | awk -F, -v OFS=, 'NR > 1 { $5 = "1970-01-0" $5 + 1 } 1' > dates.csv
    FORMULA='x(t) ~ age + sex' agrees dates.csv
    fmtr-basis -t bspline -x t dates.csv > basis.npz
    fmtr-fit -b basis.npz 'x(t) ~ age' dates.csv > model.npz
    fmtr-coef -a 1,2,3 model.npz > expected.csv
    fmtr-coef -a 1970-01-02:1970-01-04:3 model.npz | cmp - expected.csv
    printf '%s\n' day 1970-01-0{2,3,4} > days.csv
    fmtr-coef -a days.csv model.npz | cmp - expected.csv
}

@test "points are told from edges, and coordinates from other columns" {
    printf '%s\n' from,to 0,1 1,2 2,3 3,0 > ring.csv
    fmtr-laplacian ring.csv > expected.csv
    sed 1s/.*/Node_1,Node_2/ ring.csv | fmtr-laplacian | cmp - expected.csv
    sed 1s/.*/u,v/ ring.csv | refused 1 'edges or coordinates' fmtr-laplacian
    sed 1d ring.csv | refused 1 'edges or coordinates' fmtr-laplacian
    sed s/^3,/3.0,/ ring.csv | refused 1 '"3" and "3.0"' fmtr-laplacian

    printf '%s\n' site,x,y,elevation a,0,0,900 b,1,0,0 c,5,0,901 d,6,1,1 > sites.csv
    fmtr-laplacian -p k=1 -x x,y sites.csv > expected.csv
    fmtr-laplacian -p k=1 sites.csv | cmp - expected.csv
    sed '1s/x,y/X (km),Y (km)/' sites.csv | fmtr-laplacian -p k=1 | cmp - expected.csv
    sed 1s/x,y/east,north/ sites.csv | refused 1 '"elevation" is a coordinate' fmtr-laplacian
}

@test "a level in another case is refused, and one that may be a slip is pointed out" {
    sample
    sed 4s/,f,/,F,/ wide.csv > case.csv
    refused 1 'case.csv:4: column "sex": "F" and "f"' fmtr-fit 'x() ~ sex' case.csv
    fmtr-fit 'x() ~ factor(sex)' case.csv | fmtr-coef | grep -c '^factor(sex)f,'
    sed 4s/,f,/,f.,/ wide.csv | fmtr-fit -o model.npz 'x() ~ sex' 2>&1 | grep ':4: .*misspelt'
}

@test "capitals, a row of units and a row of means change nothing" {
    sample
    { sed '1y/abcdefghijklmnopqrstuvwxyz/ABCDEFGHIJKLMNOPQRSTUVWXYZ/; 1a\
,years,,kg,mm,mm,mm,mm,mm,mm' wide.csv
        awk -F, 'NR > 1 { for (j = 4; j <= NF; j++) sum[j] += $j }
            END { printf "Mean,,"; for (j = 4; j <= 10; j++) printf ",%.0f", sum[j] / 10; print "" }' \
            wide.csv
    } | agrees -
    fmtr-gcv 'y ~ x()' wide.csv > table.csv
    fmtr-fit -p @table.csv 'y ~ x()' wide.csv > model.npz
    awk 'NR == 1 { $0 = toupper($0) } 1' table.csv | fmtr-fit -p @- 'y ~ x()' wide.csv | cmp - model.npz
}

@test "a wild position is refused, unless a basis is given for it" {
    sample
    lengthen wide.csv | sed '7s/,5,\([0-9]*\)$/,999,\1/' > wild.csv
    refused 1 'wild.csv:7: the position 999' fmtr-fit 'x(t) ~ age' wild.csv
    fmtr-basis -t bspline -p from=0,to=999 > basis.npz
    fmtr-fit -b basis.npz -o model.npz 'x(t) ~ age' wild.csv
}
