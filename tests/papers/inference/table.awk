# The means of score.awk's measurements, with a file for each study.  Shares are percentages, with
# their Monte Carlo standard errors in brackets.

BEGIN {
    FS = ","
    split("pointwise,pointwise width,simultaneous,simultaneous width,test,map", measure)
    format = "%-17s %10s %6s %10s %6s %10s %10s\n"
    printf format, "", "pointwise", "width", "simult.", "width", "test", "map"
}

{
    key = FILENAME SUBSEP $1 SUBSEP $2
    if (!seen[key]++)
        order[++keys] = key
    count[key, $3]++; sum[key, $3] += $4; squares[key, $3] += $4^2
}

function cell(key, m,    n, mean, variance) {
    key = key SUBSEP measure[m]
    if (!(n = count[key]))
        return "-"
    mean = sum[key] / n
    variance = n > 1 ? (squares[key] - n * mean^2) / (n - 1) : 0
    if (measure[m] ~ /width/)
        return sprintf(mean < 1 ? "%#.2g" : "%.2f", mean)
    if (variance <= 0)
        return sprintf("%.3g", 100 * mean)
    return sprintf(variance / n < 0.099^2 ? "%.1f (%.1f)" : "%.0f (%.0f)", 100 * mean,
                   100 * sqrt(variance / n))
}

END {
    for (k = 1; k <= keys; k++) {
        split(key = order[k], part, SUBSEP)
        sub(/\.runs$/, "", part[1])
        if (part[1] != study)
            print part[1] ", " count[key, "pointwise"] " trials"
        study = part[1]
        printf format, sprintf(" %-5s %s", part[2], part[3]),
            cell(key, 1), cell(key, 2), cell(key, 3), cell(key, 4), cell(key, 5), cell(key, 6)
    }
}
