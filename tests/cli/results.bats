#!/usr/bin/env bats
# What fmtr-predict, fmtr-coef and fmtr-gcv -O write.

load helpers

# A unit sphere, ball.obj, and subjects' meshes.  Their radius is BASE + 0.02 age, and FRAME is an
# awk statement that moves x, y and z.
spheres() {
    awk -v base="$1" '
        function place(file, x, y, z) { '"$2"'; print "v", x, y, z > file }
        function sphere(file, r,   i, j, a, b) {
            for (i = 0; i <= 8; i++)
                for (j = 0; j < (i % 8 ? 12 : 1); j++) {
                    a = i * 3.14159265 / 8; b = j * 3.14159265 / 6
                    if (r == "") print "v", sin(a) * cos(b), sin(a) * sin(b), cos(a) > file
                    else place(file, r * sin(a) * cos(b), r * sin(a) * sin(b), r * cos(a))
                }
            for (j = 0; j < 12; j++) {
                a = j + 2; b = (j + 1) % 12 + 2
                print "f 1", a, b "\nf 86", b + 72, a + 72 > file
                for (i = 0; i < 72; i += 12) print "f", a + i, a + i + 12, b + i + 12, b + i > file
            }
        }
        BEGIN {
            sphere("ball.obj", "")
            print "id,age,file" > "people.csv"
            for (s = 1; s <= 6; s++) {
                sphere(s ".obj", base + 0.02 * s + (s == 3 ? 1e-4 : 0))
                print "s" s "," s "," s ".obj" > "people.csv"
            }
        }'
    printf 'age\n1\n' > young.csv
    printf 'age\n6\n' > old.csv
}

fit_shapes() {
    fmtr-basis "$@" ball.obj | fmtr-fit -b - -m shape=@file 'shape() ~ age' people.csv > model.npz
}

# outward_is SIZE COUNT: five years move COUNT vertices outward by SIZE, and the others are NA.
outward_is() {
    fmtr-predict "${@:3}" -R young.csv model.npz old.csv | awk -F, -v size="$1" -v count="$2" '
        NR == 1 { split($0, name); next }
        { for (j = 1; j <= NF; j++) if (name[j] ~ /^shape_outward_/ && $j != "NA") {
              if ($j / size > 0.9 && $j / size < 1.02) good++; else print name[j], $j
        } }
        END { exit good != count }'
}

climate() {
    head -n 41 "$DATA/climate.csv" > climate.csv
    fmtr-fit -i station -o model.npz "${1:-tmax() ~ elevation + side}" climate.csv
}

@test "the outward component is right in any frame and units, and under a mask" {
    spheres 1 ''
    fit_shapes
    outward_is 0.1 86
    spheres 1 't = x; x = 50 * z + 200; z = -50 * t; y *= 50'
    fit_shapes
    outward_is 5 86
    seq 86 | awk '{ print ($1 > 13) }' > mask
    fit_shapes -X mask
    outward_is 5 73
    spheres 1 'x = -x'
    fit_shapes
    outward_is 0.1 86
}

@test "displacements that shrink a shape are not taken for a small one" {
    spheres 0 'x = -x; y = -y; z = -z'
    fit_shapes
    outward_is -0.1 86
}

@test "predictions of three outputs can be fitted again, and -d gives them geometry" {
    spheres 1 't = x; x = z; z = -t'
    fit_shapes
    fmtr-predict model.npz people.csv | paste -d, - <(cut -d, -f2 people.csv) > predicted.csv
    fmtr-laplacian ball.obj | fmtr-basis > basis.npz
    fmtr-fit -b basis.npz 'shape_x() + shape_y() + shape_z() ~ age' predicted.csv > model.npz
    outward_is 0.1 86 -d ball.obj
    refused 2 'give -d' fmtr-coef -f ply model.npz
    fmtr-coef -d ball.obj -T age -o age.vtk model.npz
    grep -a age_shape_outward age.vtk
}

@test "a predicted shape is a mesh for each row, which reads back" {
    spheres 2 ''
    fit_shapes
    fmtr-predict model.npz people.csv > expected.csv
    for format in ply vtk; do
        fmtr-predict -o "%s.$format" model.npz people.csv
        sed "s/\([0-9]\).obj/s\1.$format/" people.csv |
            fmtr-fit -b <(fmtr-basis ball.obj) -m shape=@file 'shape() ~ age' |
            fmtr-predict - people.csv | cut -d, -f1,174-180 > found.csv
        cut -d, -f1,174-180 expected.csv > some.csv
        same_table 1e-3 found.csv some.csv
    done
    refused 2 'NAME-%s.ply' fmtr-predict -o one.ply model.npz people.csv
    printf 'id,age\n../a,1\n' | refused 1 'is a path' fmtr-predict -o %s.ply model.npz
    printf 'id,age\na,1\na,2\n' | refused 1 'is repeated' fmtr-predict -o %s.ply model.npz
    printf 'id,age\na,1\nb,NA\n' | refused 1 ':3: a covariate' fmtr-predict -o %s.ply model.npz
    [ ! -e a.ply ]
}

@test "arrays hold what the tables do" {
    climate
    doubles() { tail -c "$((8 * $1))" | od -An -v -w8 -tf8 | tr -d ' ' | sed '1i x'; }
    fmtr-predict model.npz climate.csv | sed 1d | cut -d, -f2- | tr , '\n' | sed '1i x' > expected.csv
    fmtr-predict -f npy model.npz climate.csv | doubles 480 > found.csv
    same_table 1e-14 found.csv expected.csv
    fmtr-coef model.npz | cut -d, -f4 | sed 1s/.*/x/ > expected.csv
    fmtr-coef -f npy model.npz | doubles 36 > found.csv
    same_table 1e-14 found.csv expected.csv
}

@test "-R gives the coefficient, with its interval" {
    climate
    printf 'elevation,side\n1500,east\n' > reference.csv
    printf 'elevation,side\n1500,west\n' | fmtr-predict -I 0.9 -R reference.csv model.npz |
        sed '1d; s/,0.9,1500,west$//' | tr , '\n' | sed '1i x' > found.csv
    fmtr-coef -I 0.9 -T side model.npz | sed 1d > side.csv
    for column in 4 6 7; do cut -d, -f$column side.csv; done | sed '1i x' > expected.csv
    same_table 1e-9 found.csv expected.csv
    refused 1 'a reference is one' fmtr-predict -R climate.csv model.npz climate.csv
}

@test "-L is the link of the response's scale, bounds included" {
    fmtr-fit -l binomial 'side ~ tmax()' "$DATA/climate.csv" > model.npz
    fmtr-predict -I 0.9 model.npz "$DATA/climate.csv" > expected.csv
    fmtr-predict -L -I 0.9 model.npz "$DATA/climate.csv" | awk -F, -v OFS=, -v CONVFMT=%.17g \
        'NR > 1 { for (j = 1; j <= NF; j++) $j = 1 / (1 + exp(-$j)) } 1' > found.csv
    same_table 1e-12 found.csv expected.csv
}

@test "every row is predicted, and those that are NA are counted" {
    climate 'tmax() ~ elevation'
    printf 'elevation\n1000\n\nNA\n2000\n' | fmtr-predict model.npz > found.csv 2> notes
    [ "$(cut -c1-2 found.csv | grep -n NA | xargs)" = '3:NA 4:NA' ]
    [ "$(wc -l < found.csv)" = 5 ]
    grep '2 of 4 rows.*:3$' notes
    climate 'latitude ~ tmax() + elevation'
    awk -F, -v OFS=, 'NR == 4 { $4 = "" } 1' climate.csv | fmtr-predict model.npz 2> notes > found.csv
    grep '1 of 40 rows.*:4$' notes
    climate 'tmax() ~ 1'
    [ "$(printf 'anything\na\nb\n' | fmtr-predict model.npz | uniq -c | awk '{ print $1 }' | xargs)" = '1 2' ]
}

@test "-a takes a list, a range or a file" {
    climate
    fmtr-coef model.npz > expected.csv
    seq 12 > months
    for at in 1:12:12 "$(seq -s, 12)" months; do
        fmtr-coef -a "$at" model.npz > found.csv
        same_table 1e-12 found.csv expected.csv
    done
    fmtr-coef -a 1.1:12:4 model.npz | grep '^elevation,tmax,12,'
    refused 1 13 fmtr-coef -a 13 model.npz
}

@test "labels come back as they were, and no spreadsheet runs them" {
    printf '%s\n' id '"a,b"' '"say ""hi"""' 'Zürich' '東京' "'=1+1" "'@x" -3 "'-x" > ids
    printf '%s\n' '"g, h"' +a +a +a +a 'é,' 'é,' 'é,' 'é,' | sed 's/é,/"&"/' > groups
    sed "s/^'//" ids | paste -d, - groups <(head -n 9 "$DATA/climate.csv") > data.csv
    fmtr-fit 'tmax() ~ 1' data.csv | fmtr-predict - data.csv | sed -E 's/(,[^,]*){12}$//' | cmp - ids
    # shellcheck disable=SC2016
    fmtr-fit -p eta1=1 'latitude ~ tmax() | `g, h`' data.csv > model.npz
    fmtr-coef model.npz | grep "^tmax,'+a,1,"
    fmtr-predict model.npz data.csv | grep -c -e '^id,"g, h",latitude$' -e "^'=1+1,\"é,\"," | grep 2
}

@test "-O predicts each fold from the others" {
    head -n 41 "$DATA/climate.csv" | awk '{ print $0 "," (NR > 1 ? "f" NR % 4 : "part") }' > all.csv
    fmtr-gcv -O -i station -p eta1=0.01 -c cv:part 'latitude ~ tmax()' all.csv > held.csv
    [ "$(head -n 1 held.csv)" = id,task,fold,observed,predicted ]
    [ "$(wc -l < held.csv)" = 41 ]
    grep -e '^id' -e ,f1, held.csv | cut -d, -f1,5 | sed 1s/.*/station,latitude/ > found.csv
    grep -v f1$ all.csv | fmtr-fit -i station -p eta1=0.01 'latitude ~ tmax()' |
        fmtr-predict - <(grep -e part$ -e f1$ all.csv) > expected.csv
    same_table 1e-6 found.csv expected.csv
    fmtr-gcv -O 'tmax() ~ elevation' all.csv | grep -c '^[0-9]*,tmax,[0-9]*,[0-9]' | grep 40
}
