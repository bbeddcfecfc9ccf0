#!/usr/bin/env bats
# fmtr-basis: its domains, its outputs and its refusals.

load helpers

# sheet SIDE: a bent square of SIDE by SIDE vertices, as OBJ.
sheet() {
    awk -v n="$1" 'BEGIN {
        for (i = 0; i < n; i++) for (j = 0; j < n; j++) print "v", i, 1.3 * j, sin(i / 3) + j * j / 40
        for (v = 1; v <= n * (n - 1); v++) if (v % n) print "f", v, v + 1, v + n + 1, v + n
    }'
}

@test "a mesh and its Laplacian give one basis, on any number of threads" {
    sheet 24 > sheet.obj
    fmtr-basis -j 1 -k 20 -f csv sheet.obj > direct.csv
    fmtr-laplacian sheet.obj | fmtr-basis -j 3 -k 20 -f csv > piped.csv
    same_table 1e-8 piped.csv direct.csv
    [ "$(wc -l < direct.csv)" -eq 577 ]
}

@test "a basis file gives back its spectrum and values, and takes a new r" {
    sheet 6 > sheet.obj
    fmtr-basis -k 9 -o basis.npz sheet.obj
    fmtr-basis -k 9 -f npy sheet.obj | cmp - <(fmtr-basis -f npy < basis.npz)
    fmtr-basis -k 9 -p r=3 -e sheet.obj > expected.csv
    fmtr-basis -p r=3 basis.npz | fmtr-basis -e | cmp - expected.csv
    [ "$(head -n 2 expected.csv | xargs)" = "k,tau,xi 1,1,0" ]
    refused 2 "is a basis already" fmtr-basis -k 4 basis.npz
}

@test "masked points keep their numbers, and a mask may have a header" {
    sheet 4 > sheet.obj
    printf '%s\n' 0 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 > mask.txt
    awk 'BEGIN { print "vertex,keep" } { print NR - 1 "," $0 }' mask.txt > mask.csv
    for type in sobolev matern; do
        fmtr-basis -t $type -k 2 -X mask.txt -f csv sheet.obj > values.csv
        [ "$(grep NA values.csv)" = 0,NA,NA ]
        fmtr-basis -t $type -k 2 -X mask.csv -f csv sheet.obj | cmp - values.csv
    done
    head -n 15 mask.txt > short.txt
    refused 1 "short.txt: has 15 values, but there are 16" fmtr-basis -X short.txt sheet.obj
    sed 3s/1/2/ mask.txt > labels.txt
    refused 1 "point 2 (from 0) has 2" fmtr-basis -X labels.txt sheet.obj
}

@test "an interval comes from parameters, headers or a column" {
    fmtr-basis -k 6 -p from=2,to=10 -f csv > expected.csv
    for table in 'id,y,10,2,5' 'id,X2,X5,X10' 'id,2 nm,5 nm,10 nm' 'id,age,cca_2,cca_5,cca_10'; do
        echo "$table" | fmtr-basis -t bspline -k 6 -f csv | cmp - expected.csv
    done
    echo a_1,a_3,b_2,b_10 > two.csv
    fmtr-basis -t bspline -k 6 -x b -f csv two.csv | cmp - expected.csv
    printf 'id,t,y\n1,10,0\n1,NA,0\n2,2,0\n' | fmtr-basis -t bspline -k 6 -x t -f csv | cmp - expected.csv
    refused 1 "with -x" fmtr-basis -t bspline two.csv
    refused 1 month fmtr-basis -t fourier -x month two.csv
}

@test "the spectrum of a roughness penalty is its kernel's" {
    fmtr-basis -t fourier -k 3 -p from=0,to=1,derivative=1 -e > found.csv
    awk 'BEGIN { tau = 1 / (2 * atan2(0, -1))^2; printf "k,tau\n1,NA\n2,%.15g\n3,%.15g\n", tau, tau }' > expected.csv
    same_table 1e-12 found.csv expected.csv
}

@test "longitudes wrap round the globe" {
    printf 'lon,lat\n179,10\n-179,11\n178,13\n-176,9\n' | fmtr-basis -p nu=1,rho=300 -e > found.csv
    printf 'lon,lat\n-1,10\n1,11\n-2,13\n4,9\n' | fmtr-basis -p nu=1,rho=300 -e > expected.csv
    same_table 1e-10 found.csv expected.csv
}

@test "the values that it writes can come back as the user's own" {
    fmtr-basis -k 5 -p from=0,to=2 -f csv > splines.csv
    fmtr-basis -t matrix -x position -f csv splines.csv | head -n 1 | grep -qx position,v1,v2,v3,v4,v5
    printf 'x,y\n0,0\n1,0\n0,2\n3,3\n' | fmtr-basis -k 3 -f csv > values.csv
    { head -n 1 values.csv; tail -n +2 values.csv | sort -r; } | fmtr-basis -t matrix -f csv | cmp - values.csv
    printf 'v3,v1,v2\n4,0,0\n0,0,0\n0,0,2\n' > penalty.csv
    fmtr-basis -P penalty.csv -e values.csv > found.csv
    printf 'k,tau\n1,NA\n2,0.5\n3,0.25\n' > expected.csv
    same_table 1e-9 found.csv expected.csv
}

@test "a penalty must be symmetric, semi-definite and of the right size" {
    printf 'a,b\n1,0\n1,1\n1,3\n' > values.csv
    printf '2,1\n0,2\n' > skew.csv
    printf '1,2\n2,1\n' > saddle.csv
    refused 1 "skew.csv: the penalty is not symmetric" fmtr-basis -P skew.csv values.csv
    refused 1 "saddle.csv: the penalty is not positive semi" fmtr-basis -P saddle.csv values.csv
    refused 1 "there are 2 functions" fmtr-basis -P values.csv values.csv
}

@test "too large a size is bounded, and said to be" {
    sheet 3 | fmtr-basis -k 50 -e 2> note.txt > spectrum.csv
    [ "$(wc -l < spectrum.csv)" -eq 10 ]
    grep -q "9 functions, not 50" note.txt
}

@test "bad usage is named" {
    sheet 3 > sheet.obj
    refused 2 "there are: bspline" fmtr-basis -t wavelet sheet.obj
    refused 2 nu fmtr-basis -p nu=2 sheet.obj
    refused 2 "r must exceed 1" fmtr-basis -p r=1 sheet.obj
    refused 2 "rho must be positive" fmtr-basis -t matern -p rho=0 sheet.obj
    refused 2 "at least 4" fmtr-basis -k 3 -p from=0,to=1
    refused 2 "order 5 or more" fmtr-basis -p from=0,to=1,derivative=4
    refused 2 "less than" fmtr-basis -p from=1,to=1
    refused 2 "no parameters from and to" fmtr-basis -t sobolev -p from=0,to=1
    fmtr-laplacian sheet.obj > laplacian.csv
    refused 1 "needs coordinates" fmtr-basis -t matern laplacian.csv
}
