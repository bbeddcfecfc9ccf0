#!/bin/sh
# installed.sh PREFIX: the installed tools fit real data, and the installed example program builds
# against the installed library and runs.
set -eu
examples=$1/share/doc/fmtr/examples
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

PATH=$1/bin:/usr/bin:/bin sh "$examples/demo.sh" > "$work/out"
grep -q 'month 12' "$work/out"

# shellcheck disable=SC2046 # a list of flags
cc -o "$work/program" "$examples/program.c" \
    $(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs fmtr)
"$work/program"
