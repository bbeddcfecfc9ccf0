#!/usr/bin/env bats
# Computed terms, against R and against tables that were computed beforehand.

load helpers

# Forty rows of scalars, and a curve on 0 to 11.
people() {
    awk 'BEGIN {
        srand(1)
        printf "id,a,b,g,k,n,y"
        for (t = 0; t < 12; t++) printf ",%d", t
        for (i = 1; i <= 40; i++) {
            a = 1 + 8 * rand(); tilt = rand()
            printf "\n%d,%.3f,%.3f,%s,%d,%d,%.3f", i, a, 0.5 + rand(), substr("pqr", 1 + i % 3, 1),
                i % 4, 1 + i % 5, 1 + 3 * tilt + rand() + a / 4
            for (t = 0; t < 12; t++) printf ",%.3f", tilt * t / 4 + log(a) + rand()
        }
        print ""
    }'
}

# Thirty tetrahedra with a fifth point that moves with `a`, in still.npy; and the same, each moved,
# turned and enlarged, in moved.npy.
shapes() {
    /usr/bin/python3 -c '
import numpy as np
rng = np.random.default_rng(1)
base = np.array([[0, 0, 0], [4, 0, 0], [0, 2, 0], [0, 0, 1], [1, 1, 1.]])
a = rng.normal(size=30)
still = base + 0.05 * rng.normal(size=(30, 5, 3))
still[:, 4, 0] += 0.3 * a
turns = np.linalg.qr(rng.normal(size=(30, 3, 3)))[0]
turns *= np.linalg.det(turns)[:, None, None]
moved = rng.uniform(0.5, 2, (30, 1, 1)) * still @ turns + 9 * rng.normal(size=(30, 1, 3))
size = np.sqrt(5 * moved.var(1).sum(1))
np.save("still.npy", still), np.save("moved.npy", moved), np.save("mirrored.npy", moved * [-1, 1, 1])
np.savetxt("people.csv", np.c_[a, size], delimiter=",", header="a,size", comments="")
np.savetxt("base.csv", base, delimiter=",", header="x,y,z", comments="")'
}

@test "computed terms have the names and coefficients of R's model matrix" {
    local formulas=(
        'log(a) + sqrt(b) + exp(-b) + I(a^2 / b - 2 * k + 1) + log(n, base = 2)'
        'scale(a) * g + scale(b, scale = FALSE)'
        'poly(a, 3) * g + poly(log(b), 2, raw = TRUE)'
        'relevel(g, "q") + as.factor(k)/b + offset(log(n))'
        '(g + b)/a - 1'
    )
    people > people.csv
    Rscript -e 'd <- read.csv("people.csv", stringsAsFactors = TRUE); f <- commandArgs(TRUE)
        for (k in seq_along(f)) {
            b <- coef(lm(as.formula(paste("X5 ~", f[k])), d))
            name <- ifelse(grepl("[,\"]", names(b)), paste0("\"", gsub("\"", "\"\"", names(b)), "\""), names(b))
            writeLines(c("term,task,position,estimate", sprintf("%s,x,5,%.12g", name, b)), paste0(k - 1, ".csv"))
        }' "${formulas[@]}"
    for k in "${!formulas[@]}"; do
        fmtr-fit -k 12 -p lambda=0 "x() ~ ${formulas[k]}" people.csv | fmtr-coef -a 5 > found
        same_table 1e-7 found "$k.csv"
    done
}

@test "a contrast names a computed factor by its column, or with other blanks" {
    people > people.csv
    fmtr-fit -o model.npz 'x() ~ relevel(g,"q")' people.csv
    fmtr-coef -C 'relevel(g, "q")' model.npz > expected
    grep -F 'relevel(g, ""q"")r - relevel(g, ""q"")p' expected
    fmtr-coef -C g model.npz | cmp - expected
    fmtr-coef -C 'relevel(g,"q")' model.npz | cmp - expected
}

@test "new rows are computed with what the fitted ones taught" {
    people > people.csv
    for formula in 'x() ~ poly(a, 2) + scale(b) + relevel(g, "r")' 'scale(y) ~ snv(x(2:9)) + poly(a, 2)'; do
        fmtr-fit -o model.npz "$formula" people.csv
        fmtr-predict model.npz people.csv | sed -n 1,2p > expected
        head -n 2 people.csv | fmtr-predict model.npz > found
        same_table 1e-12 found expected
    done
}

@test "a computed response, a window and snv equal the table with that done to it" {
    people > people.csv
    awk -F, -v OFS=, -v OFMT=%.15g 'NR == 1 { print "id,log(y),3,4,5,6,7,8"; next } {
        mean = squares = 0
        for (j = 11; j <= 16; j++) mean += $j / 6
        for (j = 11; j <= 16; j++) squares += ($j - mean)^2
        printf "%s,%.15g", $1, log($7)
        for (j = 11; j <= 16; j++) printf ",%.15g", ($j - mean) / sqrt(squares / 5)
        print ""
    }' people.csv > done.csv
    # shellcheck disable=SC2016 # the formula's own backticks
    fmtr-fit '`log(y)` ~ x()' done.csv | fmtr-predict - done.csv > expected
    fmtr-fit 'log(y) ~ snv(x(3:8.5))' people.csv | fmtr-predict - people.csv > found
    same_table 1e-5 found expected

    awk -F, -v OFS=, 'NR == 1 { print "id,y,t,x"; next }
        { for (t = 0; t < 12; t++) print $1, $7, t, $(8 + t) }' people.csv > long.csv
    fmtr-fit 'log(y) ~ snv(x(t, 3:8))' long.csv | fmtr-predict - long.csv > found
    same_table 1e-5 found expected

    /usr/bin/python3 -c 'import numpy
numpy.save("x.npy", numpy.loadtxt("people.csv", delimiter=",", skiprows=1, usecols=range(7, 19)))'
    fmtr-fit -m x=x.npy 'log(y) ~ snv(x(3:8))' people.csv | fmtr-predict -m x=x.npy - people.csv > found
    same_table 1e-5 found expected
    fmtr-fit -m x=x.npy 'y ~ x(0:4) + x(7:11)' people.csv | fmtr-coef | grep -F 'x(7:11),y,11,'
}

@test "a value outside a function's domain is refused with its line" {
    people > people.csv
    refused 1 'people.csv:5: log(k) has no finite value where k is 0' fmtr-fit 'x() ~ log(k)' people.csv
    refused 1 'people.csv:5: a/k has no finite value where k is 0' fmtr-fit 'y ~ x() + I(a / k)' people.csv
    fmtr-fit -o model.npz 'x() ~ sqrt(a)' people.csv
    printf 'a\n1\nNA\n-4\n' > new.csv
    refused 1 'new.csv:4: sqrt(a) has no finite value where a is -4' fmtr-predict model.npz new.csv
    refused 1 '"g" holds words' fmtr-fit 'x() ~ log(g)' people.csv
    refused 1 'more than 4 distinct values' fmtr-fit 'x() ~ poly(k, 4)' people.csv
    refused 1 'the level "s"' fmtr-fit 'x() ~ relevel(g, "s")' people.csv
    refused 1 'which go from 0 to 11' fmtr-fit 'y ~ x(20:30)' people.csv
    echo 41,1,1,p,1,1,1,2,2,2,2,2,2,2,2,2,2,2,2 >> people.csv
    refused 1 'people.csv:42: snv(x()): the curve is flat' fmtr-fit 'y ~ snv(x())' people.csv
}

@test "a column named like a term is long data, and stays so in a saved model of any version" {
    people | awk -F, -v OFS=, 'NR == 1 { print "id,y,t,log"; next }
        { for (t = 0; t < 12; t++) print $1, $7, t, $(8 + t) }' > long.csv
    sed 1s/log/x/ long.csv > plain.csv
    fmtr-fit 'y ~ x(t)' plain.csv | fmtr-predict - plain.csv > expected
    fmtr-fit 'y ~ log(t)' long.csv | fmtr-predict - long.csv | cmp - expected

    /usr/bin/python3 -c 'import sys, numpy
members = dict(numpy.load(sys.argv[1]))
members["formula"] = numpy.array(members["formula"].item().replace(b"x()", b"log(t)"))
numpy.savez("old.npz", **members)' "$(grep -laF 'curve0.' "$ROOT"/tests/fixtures/2/model-*.npz | head -n 1)"
    fmtr-coef old.npz | grep '^log,'
}

@test "shards give the whole's answer, or are refused by name" {
    people > people.csv
    fmtr-basis -k 6 -p from=2 -p to=9 -o basis.npz
    local formula='snv(x(2:9)) ~ poly(a, 2) + scale(b) + offset(log(n))'
    for k in 1 2; do fmtr-reduce -b basis.npz -N "$k/2" -o "$k.npz" "$formula" people.csv; done
    fmtr-fit -b basis.npz -p lambda=1e-4 "$formula" people.csv | fmtr-coef > expected
    fmtr-fit -b basis.npz -p lambda=1e-4 "$formula" 1.npz 2.npz | fmtr-coef > found
    same_table 1e-5 found expected
    refused 1 'was made for' fmtr-fit -b basis.npz 'x(2:9) ~ a + b + offset(log(n))' 1.npz 2.npz
    refused 2 'scale(n) learns from all the rows' fmtr-reduce -b basis.npz -o 1.npz \
        'x(2:9) ~ offset(scale(n))' people.csv
}

@test "aligned shapes do not depend on how they lay, and are never mirrored" {
    shapes
    fmtr-basis -k 5 -p nu=0.5 -p rho=1 -o basis.npz base.csv
    for basis in -bbasis.npz -k5; do
        for lying in still moved mirrored; do
            fmtr-fit "$basis" -p lambda=0 -m "s=$lying.npy" 'align(s()) ~ a' people.csv | fmtr-coef > "$lying"
        done
        same_table 1e-6 moved still
        run ! same_table 1e-2 mirrored still
    done

    local formula='align(s()) ~ a + size(s())'
    fmtr-fit -b basis.npz -p lambda=0 -m s=moved.npy 'align(s()) ~ a + size' people.csv |
        fmtr-predict - people.csv | sed '1s/size$/size(s())/' > expected
    for k in 1 2; do fmtr-reduce -b basis.npz -N "$k/2" -m s=moved.npy -o "$k.npz" "$formula" people.csv; done
    fmtr-fit -b basis.npz -p lambda=0 -o model.npz "$formula" 1.npz 2.npz
    fmtr-predict -m s=moved.npy model.npz people.csv > found
    same_table 1e-5 found expected
    sed '1s/size/size(s())/' people.csv | fmtr-predict model.npz > found
    same_table 1e-5 found expected

    fmtr-basis -k 5 -p from=0 -p to=4 -o line.npz
    refused 2 'align(s()) learns from all the rows' fmtr-reduce -b line.npz -m s=moved.npy -o 1.npz \
        'align(s()) ~ a' people.csv
}
