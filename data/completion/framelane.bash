# shellcheck shell=bash
# Completion for framelane. Commands, options, stages and properties are asked of the program itself.

# _framelane_values PROGRAM SYNTAX TYPED: the values of something whose help says "FILE", "a|b" and so on.
_framelane_values() {
    case $2 in
    FILE | PATH) compgen -f -- "$3" ;;
    DIR) compgen -d -- "$3" ;;
    STREAM) "$1" streams --json | sed -n 's/^    "name": "\(.*\)",$/\1/p' ;;
    *'|'*) tr '|' '\n' <<<"$2" | grep -v '[A-Z]' ;;
    esac
}

# _framelane_options PROGRAM COMMAND: a line for each, with the syntax of its value if it has one.
_framelane_options() {
    "$1" ${2:+"$2"} --help | sed -nE 's/^ +(-[a-z], ?)?(--[a-z-]+)( [A-Za-z|:]+( |$))?.*/\2\3/p'
}

# _framelane_running PROGRAM TYPED COMMAND [PIPELINE]: a pipeline's name; after that, for set, STAGE. and then its
# live properties.
_framelane_running() {
    local name type
    if [[ ! ${4:-} ]]; then
        "$1" top --json | sed -nE 's/^\{"name":"([^"]*)".*/\1/p'
    elif [[ $3 == set && $2 != *=* ]]; then
        "$1" top --json "$4" | sed -nE 's/^ {6}"(name|type)": "(.*)",$/\2/p' | while read -r name && read -r type; do
            "$1" stages "$type" | awk -v stage="$name" 'match($0, /^  [a-z-]+[=.]/) && /\(.*live\)$/ {
                print stage "." substr($0, 3, RLENGTH - 2) }'
        done
    fi
}

# _framelane_offers PROGRAM TYPED WORD...: what may follow the words.
_framelane_offers() {
    local program=$1 typed=$2 command=${3:-} last=${*: -1} stage='' role=source word syntax
    if [[ $typed == -* ]]; then
        _framelane_options "$program" "$command" | cut -d ' ' -f 1
        return
    elif [[ ! $command ]]; then
        "$program" --help | sed -nE '/^Subcommands:/I,/^$/s/^  ([a-z]+) .*/\1/p'
        return
    elif [[ $last == --* ]]; then
        syntax=$(_framelane_options "$program" "$command" | awk -v name="$last" '$1 == name { print $2 }')
        [[ ! $syntax || $syntax == Excludes* ]] || { _framelane_values "$program" "$syntax" "$typed"; return; }
    fi
    if [[ $command == view ]]; then
        _framelane_values "$program" STREAM "$typed"
        return
    elif [[ $command == top || $command == set ]]; then
        _framelane_running "$program" "$typed" "$command" "$(printf '%s\n' "${@:4}" | grep -m 1 -v '^-')"
        return
    fi
    [[ $command == run || $command == explain || $command == stages ]] || return

    [[ $command != stages ]] || role='source|filter|sink'
    local stages
    stages=$("$program" stages)
    for word in "${@:4}"; do
        if [[ $word == '!' ]]; then
            stage='' role='filter|sink'
        elif [[ ! $stage && $word != -* && $'\n'$stages == *$'\n  '"$word "* ]]; then
            stage=$word
        fi
    done
    if [[ ! $stage ]]; then
        sed -nE "s/^  ([a-z0-9]+) +($role) .*/\\1/p" <<<"$stages"
    elif [[ $command == stages ]]; then
        return
    elif [[ $typed == *=* ]]; then
        syntax=$("$program" stages "$stage" | awk -F '[ =]+' -v key="${typed%%=*}" '/^  [a-z]/ && $2 == key { print $3 }')
        [[ $typed != stream=* ]] || syntax=STREAM
        _framelane_values "$program" "$syntax" "${typed#*=}"
    else
        "$program" stages "$stage" | sed -nE 's/^  ([a-z-]+[=.]).*/\1/p'
    fi
}

_framelane() {
    # Bash's own words are also split at '='.
    local line=${COMP_LINE:0:COMP_POINT} words offers offer
    local typed=${line##*[[:space:]]}
    read -r -a words <<<"${line%"$typed"}"
    local program=${words[0]/#\~\//$HOME/}
    mapfile -t offers < <(_framelane_offers "$program" "$typed" "${words[@]:1}" 2>/dev/null)
    COMPREPLY=()
    for offer in "${offers[@]}"; do
        [[ $offer != "${typed#*=}"* ]] || COMPREPLY+=("$offer")
    done
    if [[ ${COMPREPLY[0]:-} == *[=.] ]]; then
        compopt -o nospace
    elif [[ ($typed == *=* || ${words[-1]} == --*) && -e ${COMPREPLY[0]:-} ]]; then
        compopt -o filenames
    fi 2>/dev/null
    return 0
}

complete -F _framelane framelane
