#!/usr/bin/env bats
# What make install leaves works without the sources.  `make check-dist` builds from nothing too.

load helpers

@test "an installation runs the demonstration, builds a program, and uninstalls" {
    skip_if_sanitized
    make -s -C "$ROOT" BUILD="${TOOLS%/bin}" PREFIX="$PWD/prefix" install
    sh "$ROOT/tests/dist/installed.sh" "$PWD/prefix"
    make -s -C "$ROOT" PREFIX="$PWD/prefix" uninstall
    [ -z "$(find prefix ! -type d)" ]
}

@test "DESTDIR stages an installation" {
    skip_if_sanitized
    make -s -C "$ROOT" BUILD="${TOOLS%/bin}" PREFIX=/opt/fmtr DESTDIR="$PWD/stage" install
    grep -x prefix=/opt/fmtr stage/opt/fmtr/lib/pkgconfig/fmtr.pc
    [ -f stage/opt/fmtr/share/man/man7/fmtr.7 ]
}

@test "bash completes options and their arguments" {
    # shellcheck source=cmd/completion.bash
    source "$ROOT/cmd/completion.bash"
    _fmtr fmtr-fit p -l
    [ "${COMPREPLY[*]}" = poisson ]
    _fmtr fmtr-coef - fmtr-coef
    [[ " ${COMPREPLY[*]} " = *' -S '*' -o '* ]]
}
