#!/usr/bin/env bats
# fmtr-plot: formats, labels, options and refusals.

load helpers

setup() {
    [ -x "${FMTR_BIN:-$ROOT/build/bin}/fmtr-plot" ] || skip "fmtr-plot was not built"
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    slopes 3 > slopes.csv
}

# slopes TASKS: a table such as fmtr-coef writes.
slopes() {
    awk -v tasks="$1" 'BEGIN {
        print "term,task,position,estimate"
        for (m = 1; m <= tasks; m++)
            for (t = 0; t < 20; t++) print "x,site " m "," t "," sin(m) * cos(t / 5) + sin(m * t) / 9
    }'
}

@test "the format follows the extension, and the bytes do not change" {
    for format in svg png pdf; do
        fmtr-plot -o "picture.$format" slopes.csv
        fmtr-plot -f $format < slopes.csv | cmp - "picture.$format"
        head -c 60 "picture.$format" | grep -qai $format
    done
    run ! grep -a CreationDate picture.pdf
}

@test "labels are text, never markup, whatever their bytes" {
    sed -e 's/site 1/<b>\&γ/' -e $'s/site 2/Orl\xe9ans/' slopes.csv > odd.csv
    fmtr-plot -t '</svg>' -X 'day (%s)' -F '"><a' odd.csv > odd.svg
    grep -qF '>&#60;b&#62;&#38;γ</text>' odd.svg
    grep -qF '>Orl�ans</text>' odd.svg
    grep -qF '>day (%s)</text>' odd.svg
    [ "$(grep -c '</svg>\|<a' odd.svg)" -eq 1 ]
    fmtr-plot -o odd.png odd.csv
}

@test "a missing character or font is an error, except in SVG" {
    refused 1 'lacks a character' fmtr-plot -t $'\xf4\x8f\xbf\xbd' -o picture.png slopes.csv
    echo '<fontconfig/>' > none.conf
    FONTCONFIG_FILE=$PWD/none.conf refused 1 'no fonts' fmtr-plot -o picture.pdf slopes.csv
    [ ! -e picture.png ] && [ ! -e picture.pdf ]
    FONTCONFIG_FILE=$PWD/none.conf fmtr-plot -t $'\xf4\x8f\xbf\xbd' slopes.csv > picture.svg
    grep -q '>site 3<' picture.svg
}

@test "thousands of tasks make a small file" {
    slopes 2000 | fmtr-plot > many.svg 2> notes
    grep -q 'heat map shows 300 of 2000 tasks' notes
    grep -q '2000 tasks' many.svg
    [ "$(wc -c < many.svg)" -lt 150000 ]
}

@test "numeric ids are no response, and guesses and thinning are noted" {
    seq 500 | awk 'BEGIN { print "subject,fat" } { print $1 "," sin($1) }' > predicted.csv
    fmtr-plot predicted.csv > dots.svg 2> notes
    grep -q '>fat<' dots.svg
    run ! grep '>subject<' dots.svg
    grep -q 'from "fat" on for predictions' notes
    grep -q 'showing 400 of 500 rows' notes
    sed '1s/subject/id/; 9q' predicted.csv | fmtr-plot > dots.svg 2> notes
    [ ! -s notes ]
}

@test "any table is drawn by its columns" {
    printf 'n,error,m,kind\n10,1,5,a\n1000,0.01,5,a\n10,2,9,a\n1000,0,9,b\n' > rates.csv
    fmtr-plot -x n -y error -g m -G kind -l xy -p width=6,height=2.5 rates.csv > rates.svg 2> notes
    grep -q 'width="432pt" height="180pt"' rates.svg
    grep -q '>m = 9<' rates.svg
    grep -q '>100<' rates.svg
    grep -q 'not positive' notes
}

@test "noise is drawn as dots, and a function as a line" {
    seq 100 | awk 'BEGIN { print "x,smooth,noise" } { print $1 "," sqrt($1) "," sin($1 * $1) }' > xy.csv
    [ "$(fmtr-plot -x x -y noise xy.csv | grep -c '<circle')" -eq 100 ]
    fmtr-plot -x x -y smooth xy.csv > line.svg
    run ! grep '<circle' line.svg
}

@test "a surface is a map in every format" {
    fmtr-sim -p subjects=20,points=300 -o study shapes
    for format in svg png pdf; do
        fmtr-plot -d study/face.obj -T age -p azimuth=20,dpi=50 -o "age.$format" study/truth.csv
    done
    grep -q '>outward<' age.svg
    grep -q 'data:image/png;base64,iVBORw0KGgo' age.svg
    refused 1 'a mesh is not a table' fmtr-plot study/face.obj
}

@test "constant, missing and extreme values still make a picture" {
    for pair in '0 0' '5 5' 'NA 1' '1e308 -1e308' '1e-320 0' '1 1.0000000000000002'; do
        read -r a b <<< "$pair"
        printf 'x,y\n%s,%s\n%s,%s\n' "$a" "$b" "$b" "$a" | fmtr-plot -x x -y y > picture.svg
        run ! grep -E 'nan|inf' picture.svg
    done
}

@test "what cannot be drawn is refused by name" {
    refused 1 'no term "z"' fmtr-plot -T z slopes.csv
    refused 1 '"nothing"' fmtr-plot -x position -y nothing slopes.csv
    refused 1 'no values to draw' fmtr-plot <(head -n 1 slopes.csv)
    refused 1 'with -x and -y' fmtr-plot <(printf 'key,value\nformula,y ~ x()\n')
    refused 1 'too small' fmtr-plot -p width=1,font=30 slopes.csv
    refused 2 'inches' fmtr-plot -p width=800 slopes.csv
    refused 2 'svg png pdf' fmtr-plot -o picture.JPG slopes.csv
    refused 2 'go together' fmtr-plot -x position slopes.csv
    refused 2 'no terms' fmtr-plot -T x <(printf 'k,tau\n1,1\n')
}
