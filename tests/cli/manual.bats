#!/usr/bin/env bats
# The manual tells the truth: its examples run, and its synopses and options are the tools'.

load helpers

# A page's commands: the lines that begin with "$ ", and their continuations.
commands_in() {
    sed -e 's/\\&//g; s/\\-/-/g; s/\\(aq/'"'"'/g; s/\\(ga/`/g; s/\\(ti/~/g; s/\\e/\\/g' "$1" |
        awk '/^\$ / || more { more = /[\\|]$/; sub(/^\$ /, ""); print }'
}

@test "the examples in the README and the pages run" {
    command -v fmtr-plot || skip 'they need fmtr-plot'
    for page in "$ROOT/README.md" "$ROOT"/man/*.[1-7]; do
        echo "$page"
        cp -R "$DATA" "${page##*/}"
        commands_in "$page" > script
        [[ $page != *.1 || -s script ]]
        (cd "${page##*/}" && bash -eo pipefail ../script < /dev/null > /dev/null)
    done
}

@test "the demonstration fits both models" {
    sh "$ROOT/man/examples/demo.sh" > out
    [ "$(grep -c '^ *21[1-5] ' out)" = 5 ]
    # Air cools by 5 to 10 degrees a kilometre.
    holds "$(awk '$1 == "month" && $2 == 7 { print $3 " < -5 && " $3 " > -10" }' out)"
}

@test "each tool has help, a version and a page with its options" {
    for path in "$TOOLS"/fmtr-*; do
        local tool=${path##*/}
        echo "$tool"
        [[ $("$tool" --version) = "$tool "[0-9]* ]]
        "$tool" --help | cmp - <("$tool" -h)
        refused 2 "usage: $tool" "$tool" -%
        refused 2 'no option --bogus' "$tool" --bogus
        [[ $tool = fmtr-gcv || $tool = fmtr-test || $tool = fmtr-reduce ]] && continue
        for letter in $("$tool" -h | sed -n 's/^  -\([A-Za-z]\) .*/\1/p'); do
            grep -qE "Fl [A-Za-z]*$letter" "$ROOT/man/$tool.1"
        done
    done
}

@test "each tool's usage line is its page's synopsis" {
    for path in "$TOOLS"/fmtr-*; do
        local usage synopsis
        usage=$("$path" -h | sed -n '1s/usage: //p')
        synopsis=$(mandoc -Tascii -Owidth=300 "$ROOT/man/${path##*/}.1" | sed 's/.\x08//g' |
            sed -n '/^SYNOPSIS/{n;s/^ *//;p}')
        echo "$usage / $synopsis"
        [ "$usage" = "$synopsis" ]
    done
}
