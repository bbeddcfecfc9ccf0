# The means of score.awk's measurements, with a file for each study.  Shares are percentages, with
# their Monte Carlo standard errors in brackets.

BEGIN {
    FS = ","
    measures = split("pointwise,pointwise width,simultaneous,simultaneous width,test,map", measure)
}

{
    key = sprintf("%-15s %-6s %-10s", substr(FILENAME, 1, length(FILENAME) - length(".runs")), $1, $2)
    if (!seen[key]++)
        order[++keys] = key
    count[key, $3]++; sum[key, $3] += $4; squares[key, $3] += $4^2
}

function cell(key, name,    n, mean, variance) {
    if (!(n = count[key, name]))
        return "-"
    mean = sum[key, name] / n
    variance = n > 1 ? (squares[key, name] - n * mean^2) / (n - 1) : 0
    if (name ~ /width/)
        return sprintf("%.3g", mean)
    return sprintf("%.1f (%.1f)", 100 * mean, variance > 0 ? 100 * sqrt(variance / n) : 0)
}

END {
    format = "%-33s %11s %7s %12s %7s %11s %11s\n"
    printf format, "study           method term", "pointwise", "width", "simultaneous", "width", "test", "map"
    for (k = 1; k <= keys; k++) {
        for (m = 1; m <= measures; m++)
            value[m] = cell(order[k], measure[m])
        printf format, order[k], value[1], value[2], value[3], value[4], value[5], value[6]
    }
}
