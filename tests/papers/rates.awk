# Each series' exponent: the least-squares slope of log(mean y) on log(x).  A seed's data overlap
# from one x to the next, so the standard error is the jackknife's over seeds.  With a single seed
# it is the regression's own.  `last` is the mean y at the last x.

BEGIN { FS = "," }

{
    study = FILENAME
    sub(/\.runs$/, "", study)
    s = study SUBSEP $1
    if (!(s in theory))
        order[++count] = s
    theory[s] = $2
    if (!((s, $5) in sum))
        x[s, ++sizes[s]] = $5
    sum[s, $5] += $7
    y[s, $5, $3] = $7
    if ($3 > seeds[s])
        seeds[s] = $3
}

# Without the seed `out`, if that is not 0.  Leaves the regression's standard error in `spread`.
function slope(s, out,    i, n, u, v, su, sv, uu, uv, vv, rest) {
    n = sizes[s]
    for (i = 1; i <= n; i++) {
        u = log(x[s, i])
        v = log(sum[s, x[s, i]] - y[s, x[s, i], out])
        su += u; sv += v; uu += u * u; uv += u * v; vv += v * v
    }
    uu -= su * su / n; uv -= su * sv / n; vv -= sv * sv / n
    rest = vv - uv * uv / uu
    spread = rest > 0 ? sqrt(rest / (n - 2) / uu) : 0
    return uv / uu
}

function jackknife(s,    n, out, b, total, squares) {
    n = seeds[s]
    for (out = 1; out <= n; out++) {
        b = slope(s, out) - measured
        total += b; squares += b * b
    }
    return sqrt((squares - total * total / n) * (n - 1) / n)
}

END {
    printf "%-16s %-34s %8s %6s %7s %9s\n", "study", "series", "exponent", "se", "theory", "last"
    for (k = 1; k <= count; k++) {
        s = order[k]
        split(s, name, SUBSEP)
        measured = slope(s, 0)
        printf "%-16s %-34s %8.3f %6.3f %7.3f %9.3g\n", name[1], name[2], measured,
            (seeds[s] > 1 ? jackknife(s) : spread), theory[s], sum[s, x[s, sizes[s]]] / seeds[s]
    }
}
