#!/usr/bin/env bash
# layers.sh FILE...: fails if an include points up the layers, or across one. Run from the checkout's root.
set -euo pipefail

awk '
BEGIN {
    # From the bottom. Folders of one layer do not include each other.
    layers = "framelane kernels base memory frame lending v4l2,files,share,fabric,kms,compute graph,control stages api apps"
    for (level = split(layers, names, " "); level > 0; level--)
        for (peer = split(names[level], peers, ","); peer > 0; peer--)
            rank[peers[peer]] = level
    # The programs name their own headers from apps/.
    alias["framelaned"] = alias["common"] = "apps"
}
function folder(path) {
    sub(/^pipeline\/(include\/)?/, "", path)
    sub(/\/.*/, "", path)
    return path in alias ? alias[path] : path
}
/^ *# *include *"([^"]*\/)?\.\.\// && (folder(FILENAME) in rank) {
    printf "%s:%d: name the header from its layer, with no ..\n", FILENAME, FNR
    failed = 1
}
/^#include [<"][a-z0-9]+\// {
    from = folder(FILENAME)
    to = folder(substr($2, 2))
    if (from == "samples" || from == "plugins" || from == "modules" || from == "python")
        wrong = (to in rank) && to != "framelane"
    else
        wrong = (from in rank) && from != to && (to == "tests" || ((to in rank) && rank[to] >= rank[from]))
    if (wrong) {
        printf "%s:%d: %s may not include %s\n", FILENAME, FNR, from, $2
        failed = 1
    }
}
END { exit failed }
' "$@"
