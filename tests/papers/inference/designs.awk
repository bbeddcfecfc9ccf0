# One study of a design, with a term x:  awk -v design=NAME -v seed=N -v effect=SIZE -f designs.awk
# Curves have 40 points, a rough mean, and noise that is smooth but for a tenth of its variance.
# Each design's effect is scaled so that at size 1 it is found about half of the time.

function uniform() { state = state * 48271 % 2147483647; return state / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }

# A moving average of white noise, of variance 1.
function noise(curve,    j, k, white) {
    for (j = 1; j <= 48; j++)
        white[j] = normal()
    for (j = 1; j <= 40; j++) {
        curve[j] = 0.316 * normal()
        for (k = 0; k <= 8; k++)
            curve[j] += 0.103 * (k < 4 ? k + 1 : 9 - k) * white[j + k]
    }
}

function bump(j) { return exp(-((j - 12) / 4)^2) }

# A row of a function response, with its subject's own[] and slope[], lacking points `from` to `to`.
function row(subject, x, size, deviation, from, to,    j, y, error) {
    noise(error)
    printf "s%d,%s,%s", subject, x, z = normal() + x
    level = 0
    for (j = 1; j <= 40; j++) {
        y = design == "skewed" ? exp(error[j]) / 2 : deviation * error[j]
        level += y += own[j] + x * slope[j]
        y += j * j % 7 + z * (j % 5) + effect * size * x * bump(j)
        printf (j >= from && j <= to ? ",NA" : ",%.5f"), y
    }
    print ""
}

# A row of a scalar response, whose covariate z follows the curve x().
function scalar(subject, task, size, shared,    j, u, curve, values) {
    noise(curve)
    for (j = 1; j <= 40; j++) {
        values = values "," (curve[j] += own[j])
        u += effect * size * curve[j] * bump(j) / 7
    }
    u += (z = curve[12] + normal()) / 2 + shared
    u = design == "binary" ? u > log(1 / uniform() - 1) : design == "counts" ? \
        int(exp(u / 2 + normal() / 2) + uniform()) : u + normal() * (1 + (z > 0))
    print "s" subject "," u "," z "," task values
}

BEGIN {
    for (state = seed * 1234567 % 2147483647; i < 9; i++)
        uniform()
    printf design ~ /^(scalar|binary|counts|median|tasks|people)$/ ? "subject,y,z,task" : "subject,x,z"
    for (j = 1; j <= 40; j++)
        printf ",%d", j
    print ""

    for (i = 1; design == "plain" && i <= 40; i++) row(i, i % 2, 1.1, 1)
    for (i = 1; design == "noisy" && i <= 38; i++) row(i, i <= 8, 3.6, i <= 8 ? 3 : 1)
    for (i = 1; design == "skewed" && i <= 60; i++) row(i, i <= 12, 0.9)
    for (i = 1; design == "gaps" && i <= 60; i++)
        row(i, i <= 20, 0.9, 1, from = i <= 20 ? 8 + 25 * uniform() : 99, from + 12)
    for (i = 1; design == "paired" && i <= 12; i++) {
        noise(own); noise(slope)
        for (k = 0; k < 8; k++) row(i, k % 2, 1.3, 1)
    }
    for (i = 1; design == "few" && i <= 12; i++) {
        noise(own)
        for (k = 0; k < 2 + i * i % 13; k++) row(i, i <= 5, 2.3, 1)
    }
    for (i = 1; design == "dropout" && i <= 40; i++) {
        noise(own)
        for (k = last = 0; k <= last; k++) {
            row(i, k, 0.2, 0.5)
            last = k ? last : level < 0 && uniform() < 0.7 ? 1 : 3
        }
    }
    for (i = 1; design ~ /^(scalar|median)$/ && i <= 100; i++) scalar(i, 0, 0.8)
    for (i = 1; design ~ /^(binary|counts)$/ && i <= 150; i++) scalar(i, 0, design == "binary" ? 0.9 : 0.5)
    for (i = 1; design == "tasks" && i <= 400; i++) scalar(i, i % 20, 0.4, sin(i % 20))
    for (i = 1; design == "people" && i <= 25; i++) {
        noise(own); shared = normal()
        for (k = 0; k < 4; k++) scalar(i, 0, 0.8, shared)
    }
}
