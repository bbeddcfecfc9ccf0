#!/bin/sh
# Both models on real data.  data/CREDITS says whose they are.
set -eu
cd "$(dirname "$0")/data"
model=$(mktemp)
trap 'rm -f "$model"' EXIT

echo 'Meat from its spectrum: fitted to 210 samples, predicted (and measured) for the other five'
head -n 211 tecator.csv | fmtr-fit -o "$model" 'fat + water + protein ~ nir()'
sed 2,211d tecator.csv | fmtr-predict "$model" | awk -F, '
    NR == FNR { for (j = 2; j <= 4; j++) measured[$1, j] = $j; next }
    FNR == 1 { printf "%8s %14s %14s %14s\n", $1, $2, $3, $4; next }
    {
        printf "%8s", $1
        for (j = 2; j <= 4; j++) printf " %7.1f (%4.1f)", $j, measured[$1, j]
        print ""
    }' tecator.csv -

echo
echo 'Colorado through the year: degrees of daily maximum for 1,000 m of height, with a 95% band'
fmtr-fit -o "$model" 'tmax() ~ elevation + latitude + side' climate.csv
fmtr-coef -I 0.95 -S -T elevation "$model" | awk -F, '
    NR > 1 { printf "   month %2d %6.1f  (%.1f to %.1f)\n", $3, 1e3 * $4, 1e3 * $6, 1e3 * $7 }'
