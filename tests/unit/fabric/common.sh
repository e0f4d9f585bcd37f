# shellcheck shell=bash
# What the scripts here share: TAP, a scratch folder to work in, a key, and waiting.

PATH=${FRAMELANE_BUILD:?}/apps/framelane:$PATH:/usr/sbin
clip=/usr/share/forensics-samples/original-files/movie1/VID_20191220_170832.mp4
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$work"' EXIT
cd "$work" || exit
(umask 077 && head -c 32 /dev/urandom | base64 >key)

# decode FFMPEG-OPTION...: the real clip, to stdout.
decode() {
    ffmpeg -nostdin -v error -i "$clip" -an -fps_mode passthrough "$@" -
}

# eventually COMMAND...: false after five minutes, which only a fault should reach.
eventually() {
    local deadline=$((SECONDS + 300))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.1
    done
}

# reports FILE JQ-CONDITION
reports() {
    jq -e "$2" "$1" >/dev/null || ! cat "$1" >&2
}

# check PROMISE COMMAND...
check() {
    rm -f ./*.log
    if "${@:2}" >&2; then
        echo "ok - $1"
    else
        echo "not ok - $1"
        tail -n 20 ./*.log >&2
    fi
}
