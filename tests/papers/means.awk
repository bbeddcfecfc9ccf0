# A study's mean over its seeds, for each series and x.

BEGIN { FS = OFS = "," }

NR == 1 { print "series", $4, $6 }

{
    key = $1 OFS $5
    if (!count[key]++)
        order[++keys] = key
    sum[key] += $7
}

END {
    for (k = 1; k <= keys; k++)
        print order[k], sum[order[k]] / count[order[k]]
}
