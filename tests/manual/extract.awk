# Finds what a page shows, for tests/manual/run. Each record ends in a form feed, and has four fields between
# tabs: host or camera; its kind; its line, or a file's name; and its text.

# The streams and files that a command names.
function names(text, found,    rest) {
    for (rest = text; match(rest, /(stream|path)=[^ "']+/); rest = substr(rest, RSTART + RLENGTH))
        found[substr(rest, RSTART, RLENGTH)] = 1
}

function flush(    place, found, name) {
    # A test neither takes the screen, a sound card or an output, nor calls on the hosts that a page makes up.
    if (kind == "command" && text ~ /[ "'](alsa|display|v4l2out|serve|pull)( |"|'|$)/) {
        sub(/^framelane (run|explain) (--[a-z]+ [^ ]+ )*["']?/, "", text)
        sub(/["']?( &)?$/, "", text)
        kind = "description"
    }
    place = kind == "command" && text ~ /^framelane .*v4l2 / ? "camera" : "host"
    if (kind == "command") {
        names(text, found)
        for (name in found)
            if (name in fromCamera)
                place = "camera"
        if (place == "camera")
            names(text, fromCamera)
    }
    if (kind != "")
        printf "%s\t%s\t%d\t%s\f", place, kind, first, text
    kind = ""
}

function begin(what, line) {
    flush()
    kind = what
    first = NR
    text = line
}

# A fenced block is saved under each kernel's name that the line before it gives.
/^```/ {
    flush()
    for (; fenced && match(prose, /`[a-z]+\.(cl|comp)`/); prose = substr(prose, RSTART + RLENGTH))
        printf "host\tfile\t%s\t%s\f", substr(prose, RSTART + 1, RLENGTH - 2), fence
    fenced = !fenced
    fence = ""
    next
}
fenced {
    fence = fence $0 "\n"
    next
}

/^$/ {
    if (kind != "config" && !document)
        flush()
    next
}
!/^    / {
    flush()
    prose = $0
    next
}

{ line = substr($0, 5) }
document || kind == "config" || (kind != "" && (text ~ /\\$/ || (kind == "description" && line ~ /^ /))) {
    text = text "\n" line
    document = document && line != "END"
    next
}
line ~ /^cat > [^ ]+ <<'END'$/ {
    begin("command", line)
    document = 1
    next
}
# A synopsis has brackets or capitals for its arguments.
line ~ /^(framelane|framelaned|ffmpeg) / && line !~ / \[| [A-Z]+$/ {
    sub(/  +# .*/, "", line)
    begin("command", line)
    next
}
line ~ /^scripts\// { begin("script", line); next }
line ~ /^(\[streams\.|directory = )/ { begin("config", line); next }
line ~ "^(" stages ") [a-z.-]+=" { begin("description", line); next }
{ flush() }
END { flush() }
