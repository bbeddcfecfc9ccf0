#!/usr/bin/env bats
# fmtr-sim: its data follow its truth.

load helpers

# The largest gap between `signal` and the integral with the true slopes taken as piecewise linear.
signal_error() {
    awk -F, 'FNR == 1 { next }
        FILENAME == ARGV[1] { if ($1 == "x") slope[$2, count[$2]++] = $4; else level[$2] = $4; next }
        {
            steps = NF - 5; sum = 0
            for (j = 0; j < steps; j++) {
                a = slope[$1, j]; b = slope[$1, j + 1]
                sum += ($(j + 5) * (2 * a + b) + $(j + 6) * (a + 2 * b)) / (6 * steps)
            }
            gap = (level[$1] + sum - $4) ^ 2
            if (gap > worst) worst = gap
        }
        END { print sqrt(worst) }' "$1/truth.csv" "$1/$2"
}

@test "the signal is the intercept plus the integral of curve times slope" {
    for design in rank graph; do
        fmtr-sim -p tasks=4,rows=5,points=201 -t ou -o study $design
        [ "$(wc -l < study/data.csv)" -eq 21 ]
        holds "$(signal_error study data.csv) < 2e-4 && $(signal_error study test.csv) < 2e-4"
    done
}

@test "noise has the size asked for, and sites lie on the sphere" {
    fmtr-sim -p tasks=50,noise=2,dim=3,points=5 -o study graph
    holds "$(awk -F, 'NR > 1 { s += ($2 - $4)^2 } END { print (s / (NR - 1) - 4)^2 }' study/data.csv) < 0.16"
    awk -F, 'NR > 1 && (NF != 5 || ($2^2 + $3^2 + $4^2 + $5^2 - 1)^2 > 1e-24) { exit 1 }' study/sites.csv
}

@test "a seed fixes the bytes, and a larger study extends a smaller one" {
    fmtr-sim -p subjects=3 -o small matern
    fmtr-sim -p subjects=6 -o large matern
    fmtr-sim -p subjects=3 -s 2 -o other matern
    head -n 76 large/data.csv | cmp - small/data.csv
    run -1 cmp small/data.csv other/data.csv
}

@test "a Matern slope's squared norm is its number of leading eigenfunctions" {
    setting=0
    for leading in 7 5 3 7 5 3; do
        fmtr-sim -p setting=$((++setting)),subjects=1 -o study matern
        norm=$(awk -F, 'NR > 1 { s += $4^2 } END { print s / (NR - 1) }' study/truth.csv)
        holds "($norm - $leading)^2 < 1e-4"
    done
}

@test "without errors, a Matern response is x times the slope" {
    fmtr-sim -p subjects=1,points=101,noise=0,deviation=0 -o study matern
    awk -F, 'NR == 1 { print "term,task,position,estimate"; next }
        { printf "x,y,%s,%.12g\n", $5, $6 / $3 }' study/data.csv > found.csv
    same_table 1e-8 found.csv study/truth.csv
}

@test "without errors, least squares on the faces gives their truth" {
    fmtr-sim -p subjects=40,points=30,noise=0,deviation=0 -o study shapes
    fmtr-basis -k 30 -p r=1.1 -o basis.npz study/face.obj
    fmtr-fit -b basis.npz -p lambda=1e-14 -m shape=study/faces.npy "$(cat study/formula.txt)" \
        study/people.csv | fmtr-coef - > found.csv
    same_table 1e-7 found.csv study/truth.csv
}

@test "repeated scans share their subject's covariates" {
    fmtr-sim -p subjects=5,scans=3,points=50 -o study shapes
    [ "$(wc -l < study/people.csv)" -eq 16 ]
    [ "$(cut -d, -f2,3,5- study/people.csv | uniq | wc -l)" -eq 6 ]
    [ "$(grep -c '^v ' study/face.obj)" -eq 50 ]
    [ "$(wc -c < study/faces.npy)" -eq $((128 + 15 * 50 * 3 * 8)) ]
}

@test "bad requests are refused before anything is written" {
    refused 2 'no design "cube"' fmtr-sim -o study cube
    refused 2 '-o' fmtr-sim rank
    refused 2 'no parameter "dim"' fmtr-sim -p dim=2 -o study rank
    refused 2 'noise' fmtr-sim -p noise=-1 -o study shapes
    refused 2 'setting' fmtr-sim -p setting=7 -o study matern
    refused 2 'no process "levy"' fmtr-sim -t levy -o study graph
    refused 2 '-t is for' fmtr-sim -t ou -o study shapes
    [ ! -e study ]
    touch file
    refused 1 'file/data.csv' fmtr-sim -o file rank
}
