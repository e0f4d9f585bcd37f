# shellcheck shell=bash
# Runs the steps of a part, each in a process of its own and under a time limit, and records how each ended.
#
# A part's results are lines of "VERDICT<tab>NAME" in $work/PART.results. Its text for the report is in
# $work/PART.text. The verdicts are passed, failed, crashed, hung, skipped, and "not run" for lack of time.

: "${kit:?}" "${work:?}"

# No step waits for longer than this, so that a hung one leaves time for the others.
step_seconds=${FIELD_KIT_STEP_SECONDS:-60}
# Set by the caller for each part.
part=
part_deadline=0
test_filter='*'
jobs_at_once=1

record() { printf '%s\t%s\n' "$1" "$2" >>"$work/$part.results"; }

# skip NAME REASON
skip() {
    record skipped "$1"
    printf -- '--- %s: skipped, as %s\n\n' "$1" "$2" >>"$work/$part.text"
}

# attempt LOG SECONDS COMMAND...: prints the verdict.
attempt() {
    local log=$1 limit=$2 left=$((part_deadline - SECONDS)) start=$SECONDS status
    shift 2
    if ((left < 1)) || [[ -e $work/stop ]]; then
        : >"$log"
        echo "not run"
        return
    fi
    # SIGKILL ends `timeout` itself too, so a process that is stuck in the kernel holds nothing up.
    (
        timeout -s KILL "$((left < limit ? left : limit))" "$@" &>"$log" </dev/null &
        echo "$!" >"$log.pid"
        wait "$!"
    ) 2>/dev/null
    status=$?
    rm "$log.pid"
    if ((status == 0)); then
        echo passed
    elif [[ -e $work/stop ]] || ((status == 137 && left < limit && SECONDS - start >= left)); then
        echo "not run"
    elif ((status == 137 && SECONDS - start >= limit)); then
        echo hung
    elif ((status > 128)); then
        echo "Ended by SIG$(kill -l "$status")." >>"$log"
        echo crashed
    else
        echo failed
    fi
}

# Ends the steps that are running, and lets no other start.
stop_steps() {
    local file
    : >"$work/stop"
    for file in "$work"/*.pid; do
        [[ ! -f $file ]] || kill -KILL -- "-$(<"$file")" 2>/dev/null
    done
}

# add_text TITLE LOG LINES: one write, as tests finish side by side.
add_text() {
    printf -- '--- %s\n%s\n\n' "$1" "$(tail -n "$3" "$2" | tr -d '\0' | cut -c 1-400)" >"$2.entry"
    cat "$2.entry" >>"$work/$part.text"
}

is_packed() { [[ -x $work/bin/$1 ]]; }

# step NAME SECONDS COMMAND...: the report gets the command's output, whatever its verdict.
step() {
    local verdict
    verdict=$(attempt "$work/log" "$2" "${@:3}")
    record "$verdict" "$1"
    [[ $verdict == "not run" && ! -s $work/log ]] || add_text "$1: $verdict" "$work/log" 2000
}

# one_test PROGRAM NAME: the report gets the output only of a test that did not pass.
one_test() {
    local log=$work/log.$BASHPID verdict
    verdict=$(attempt "$log" "$step_seconds" "$1" "--gtest_filter=$2" --gtest_brief=1)
    [[ $verdict != passed ]] || ! grep -q '^\[  SKIPPED \]' "$log" || verdict=skipped
    record "$verdict" "$2"
    [[ $verdict == passed || $verdict == "not run" ]] || add_text "$2: $verdict" "$log" 40
}

# tests PROGRAM PATTERN: the tests of a Google Test program that match, apart from those in rig-only.
tests() {
    local program=$1 excluded line suite="" name running=0
    is_packed "$program" || { skip "$program" "this kit lacks it" && return; }
    excluded=$(grep -v -e '^#' -e '^$' "$kit/rig-only" | tr '\n' :)
    line=$(attempt "$work/list" "$step_seconds" "$program" --gtest_list_tests "--gtest_filter=$2-$excluded")
    if [[ $line != passed ]]; then
        record "$line" "$program"
        add_text "$program: $line" "$work/list" 40
        return
    fi
    while IFS= read -r line; do
        line=${line%%  #*}
        [[ $line != *. ]] || suite=$line
        name=$suite${line#  }
        # shellcheck disable=SC2053 # The filter is a pattern.
        [[ $line == "  "* && $name == $test_filter ]] || continue
        ((running++ < jobs_at_once)) || wait -n
        one_test "$program" "$name" &
    done <"$work/list"
    wait
}
