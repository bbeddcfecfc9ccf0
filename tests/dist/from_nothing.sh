#!/bin/sh
# from_nothing.sh TARBALL: builds and installs the tarball, and a clone of the last commit, deletes
# the sources, and tries what is left.  The tarball is built with clang and the reference BLAS, and
# the clone with gcc and without cairo.
set -eu
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

try() {
    make -s -j "$(nproc)" -C "$work/source" PREFIX="$work/prefix" CFLAGS=-O0 WERROR=-Werror "$@" install
    rm -rf "$work/source"
    sh "$root/tests/dist/installed.sh" "$work/prefix"
}

# Debian's libblas.so.3 is whichever BLAS is best, so the reference one is named by its folder.
libraries=/usr/lib/$(cc -print-multiarch)
reference=$libraries/blas:$libraries/lapack
mkdir "$work/source"
tar -xzf "$1" -C "$work/source" --strip-components=1
try CC=clang CXX=clang++ BLAS="-L$libraries/blas -L$libraries/lapack -Wl,-rpath,$reference -llapack -lblas"
ldd "$work/prefix/bin/fmtr-fit" | grep -q "$libraries/blas/"
rm -rf "$work/prefix"

git clone -q "$root" "$work/source"
try CC=gcc CAIRO_LIBS=
test ! -e "$work/prefix/bin/fmtr-plot"
