# Fails if a file includes a header of a higher layer.
BEGIN {
    count = split("base io domain basis data term solve tune infer model", layer)
    for (i = 1; i <= count; i++) height[layer[i]] = i
}

/^#include "[a-z]+\// {
    split(FILENAME, own, "/")
    split($2, other, "[\"/]")
    if (own[2] in height && height[other[2]] > height[own[2]]) {
        print FILENAME ":" FNR ": " own[2] " includes " other[2] ", which is above it"
        failed = 1
    }
}

END { exit failed }
