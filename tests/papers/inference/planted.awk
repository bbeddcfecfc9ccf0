# The table of planted.sh's trials, with a file for each kind of noise.

BEGIN {
    FS = ","
    format = "%-16s %7s %6s %8s %7s %6s\n"
    printf "%-16s %23s %14s\n", "", "the default", "-c gcv"
    printf format, "", "error", "peak", "simult.", "error", "peak"
}

{
    key = FILENAME SUBSEP $1
    if (!seen[key]++)
        order[++keys] = key
    key = key SUBSEP $2
    trials[key]++; ours[key] += $3; theirs[key] += $4; kept[key] += $5; covered[key] += $6
}

function error(key) { return sprintf("%.2f", ours[key] / theirs[key]) }
function peak(key) { return kept[key] ? sprintf("%.2f", kept[key] / trials[key]) : "-" }

END {
    for (k = 1; k <= keys; k++) {
        split(order[k], part, SUBSEP)
        learned = order[k] SUBSEP "reml"; paper = order[k] SUBSEP "gcv"
        sub(/\.planted$/, "", part[1])
        if (part[1] != study)
            print part[1] ", " trials[learned] " trials"
        study = part[1]
        printf format, " " part[2], error(learned), peak(learned),
            sprintf("%.1f", 100 * covered[learned] / trials[learned]), error(paper), peak(paper)
    }
}
