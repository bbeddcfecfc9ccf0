# One trial's measurements:  awk -f score.awk truth.csv METHOD.KIND...
# prints  method,term,measure,value  for the terms that truth.csv has.  The kinds `pointwise` and
# `simultaneous` are bands in fmtr-coef's layout; `test` and `map` are rows of  term,p.

BEGIN { FS = OFS = "," }

function place() { return $1 SUBSEP $2 SUBSEP sprintf("%.6f", $3) }

# A band is judged for each task or output, and the verdicts are averaged.
function report(    i, term, failed) {
    for (i = 1; i <= terms; i++) {
        term = order[i]
        failed = kind == "pointwise" ? misses[term] / points[term] : broken[term] / bands[term]
        print method, term, kind, 1 - failed
        print method, term, kind " width", width[term] / points[term]
    }
    terms = 0
    split("", points); split("", misses); split("", width)
    split("", bands); split("", broken); split("", seen); split("", missed)
}

NR == FNR { truth[place()] = $4; judged[$1]; next }

FNR == 1 {
    report()
    parts = split(FILENAME, part, "[/.]")
    method = part[parts - 1]; kind = part[parts]
}

!($1 in judged) || $1 == "term" { next }

kind == "test" || kind == "map" { print method, $1, kind, ($2 <= 0.05); next }

!(place() in truth) || $6 == "NA" { print FILENAME ": cannot judge " $0 > "/dev/stderr"; exit 1 }

{
    if (!points[$1]++)
        order[++terms] = $1
    bands[$1] += !seen[$1, $2]++
    width[$1] += $7 - $6
    if (truth[place()] < $6 || truth[place()] > $7) {
        misses[$1]++
        broken[$1] += !missed[$1, $2]++
    }
}

END { report() }
