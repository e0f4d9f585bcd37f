#!/usr/bin/env bash
# tidy.sh FILE...: clang-tidy on the .cpp files among them. Run from the checkout's root.
#
# Most of clang-tidy's time goes into parsing headers, so each folder's files are read as one
# translation unit for each target. File-local names must therefore be unique within a folder. A unit that
# passed is not read again until its preprocessed text or the checks change.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/common.sh"

units=$build/tidy
passed=$cache/tidy-passed

check_unit() {
    local unit=$1 flags key
    eval "flags=($(<"${unit%.cpp}.flags"))"
    cd "$build"
    key=$({
        clang-tidy-22 --version
        cat "$root/.clang-tidy"
        c++ "${flags[@]}" -E -C -P -fdirectives-only "$unit" 2>&1 || true
    } | sha256sum | cut -c1-32)
    [[ ! -e $passed/$key ]] || return 0
    clang-tidy-22 --quiet --config-file="$root/.clang-tidy" --header-filter='.*' "$unit" -- \
        "${flags[@]}" -w 2>&1 | { grep -v 'warnings\? generated\.$' || true; } || return 1
    touch "$passed/$key"
}

# add_to_unit UNIT FILE FLAGS
add_to_unit() {
    printf '#include "%s"\n' "$2" >>"$units/${1//\//-}.cpp"
    printf '%s\n' "$3" >"$units/${1//\//-}.flags"
}

# Passes on lines of "FILE<tab>REST". A unity file gives way to the sources that it includes.
split_unity_files() {
    local file rest source
    while IFS=$'\t' read -r file rest; do
        [[ $file == /* ]] || file=$build/$file
        if [[ $file != *-unity[0-9]*.cpp ]]; then
            printf '%s\t%s\n' "$file" "$rest"
            continue
        fi
        while read -r source; do
            printf '%s\t%s\n' "$source" "$rest"
        done < <(sed -n 's/^#include<\(.*\)>$/\1/p' "$file")
    done
}

if [[ ${1:-} == --unit ]]; then
    check_unit "$2"
    exit
fi

rm -rf "$units"
mkdir -p "$units" "$passed"
declare -A wanted=() flags_in=()
for file in "$@"; do
    [[ $file != *.cpp ]] || wanted[$root/$file]=1
done

while IFS=$'\t' read -r file target flags; do
    file=$(realpath -ms "$file")
    flags_in[${file%/*}]=$flags
    [[ -n ${wanted[$file]:-} ]] || continue
    unset 'wanted[$file]'
    unit=$(dirname "${file#"$root"/}")-$target
    # Highway includes such a file again for each SIMD target; only one of them fits in a unit.
    ! grep -q HWY_TARGET_INCLUDE "$file" || unit+=-$(basename "$file" .cpp)
    add_to_unit "$unit" "$file" "$flags"
done < <(jq -r '.[] | [.file, (.output | split("/")[-2]),
    (.command | sub("^.*? -I"; "-I") | sub(" -MD -MQ .*"; "")
        | sub(" -fno-ipa-ra"; ""))] | join("\t")' "$build/compile_commands.json" |
    split_unity_files)

# What this build leaves out, such as a fuzzer, is read alone with the flags of its nearest neighbours.
for file in "${!wanted[@]}"; do
    folder=${file%/*}
    until [[ -n ${flags_in[$folder]:-} ]]; do
        [[ $folder == "$root"/* ]] || die "no target of $build compiles $file or anything near it"
        folder=${folder%/*}
    done
    add_to_unit "${file#"$root"/}" "$file" "${flags_in[$folder]}"
done
find "$units" -name '*.cpp' -print0 | xargs -0 -r -n 1 -P "$(nproc)" "$0" --unit
