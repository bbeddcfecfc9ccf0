#!/bin/sh
# Both models on real data.  data/CREDITS says whose they are.
set -eu
cd "$(dirname "$0")/data"

echo 'Fat, water and protein of meat from its spectrum, fitted to 210 samples; the other five:'
head -n 211 tecator.csv | fmtr-fit 'fat + water + protein ~ nir()' |
    { sed 2,211d tecator.csv | fmtr-predict /dev/fd/3; } 3<&0 |
    awk -F, 'NR == FNR { for (j = 2; j <= 4; j++) truth[$1, j] = $j; next }
        FNR == 1 { printf "  %6s %16s %16s %16s\n", $1, $2 " (measured)", $3, $4; next }
        { printf "  %6s", $1
          for (j = 2; j <= 4; j++) printf " %9.1f (%4.1f)", $j, truth[$1, j]
          print "" }' tecator.csv -

echo
echo 'Degrees of daily maximum for each 1,000 m of height in Colorado, with a 95% band:'
fmtr-fit 'tmax() ~ elevation + latitude + side' climate.csv | fmtr-coef -I 0.95 -S -T elevation |
    awk -F, 'NR > 1 { printf "  month %2d %6.1f  (%.1f to %.1f)\n", $3, 1e3 * $4, 1e3 * $6, 1e3 * $7 }'
