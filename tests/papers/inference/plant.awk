# Plants an effect of a normal covariate x in up to 60 of the curves that are given as rows of
# curve,u,v,y.  It peaks at 5 standard errors.  Writes data.csv, and truth.csv with the effect, least
# squares' estimate of it, and a 1 at its peak.  The variables are `seed` and `shape`.

function uniform() { state = state * 48271 % 2147483647; return state / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
function abs(a) { return a < 0 ? -a : a }
function distance(j, k) { return sqrt((u[j] - u[k])^2 + (v[j] - v[k])^2) }

BEGIN { FS = OFS = ","; CONVFMT = OFMT = "%.10g"; state = 1000003 * seed % 2147483647 }

{
    if (!($1 in curve))
        curve[$1] = ++curves
    if (!(($2, $3) in point)) {
        point[$2, $3] = ++points
        u[points] = $2; v[points] = $3
    }
    y[curve[$1], point[$2, $3]] = $4
}

END {
    # One curve is set aside, whose difference from the mean is the shape `alike`.
    aside = 1 + int(curves * uniform())
    for (i = 1; i <= curves; i++)
        if (i != aside && uniform() * (curves - i + 1) < 60 - taken) {
            taken++
            x[i] = normal()
        }
    centre = 1 + int(points * uniform())
    for (j = 1; j <= points; j++)
        if (distance(j, centre) > reach)
            reach = distance(j, centre)

    for (j = 1; j <= points; j++) {
        n = sx = sy = sxx = sxy = syy = 0
        for (i = 1; i <= curves; i++)
            if (i in x && (i, j) in y) {
                n++; sx += x[i]; sy += y[i, j]
                sxx += x[i]^2; sxy += x[i] * y[i, j]; syy += y[i, j]^2
            }
        error[j] = (sxy - sx * sy / n) / (sxx - sx^2 / n)
        se[j] = sqrt((syy - sy^2 / n) / (n - 1) / (sxx - sx^2 / n))
        d = distance(j, centre) / reach
        if (shape == "peak" || shape == "bump")
            effect[j] = exp(-(d / (shape == "peak" ? 0.03 : 0.2))^2 / 2)
        else if (shape == "alike")
            effect[j] = (aside, j) in y ? y[aside, j] - sy / n : 0
        else
            effect[j] = shape == "patch" && d < 0.2
    }
    for (j = 1; shape == "alike" && j <= points; j++)
        if (abs(effect[j] / se[j]) > abs(effect[centre] / se[centre]))
            centre = j
    height = effect[centre] ? 5 * se[centre] / effect[centre] : 0

    print "u,v,effect,least_squares,peak" > "truth.csv"
    for (j = 1; j <= points; j++)
        print u[j], v[j], height * effect[j], height * effect[j] + error[j],
            (height && j == centre) > "truth.csv"
    print "id,x,u,v,y" > "data.csv"
    for (i = 1; i <= curves; i++)
        for (j = 1; i in x && j <= points; j++)
            if ((i, j) in y)
                print i, x[i], u[j], v[j], y[i, j] + x[i] * height * effect[j] > "data.csv"
}
