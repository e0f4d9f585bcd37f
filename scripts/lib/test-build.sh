#!/usr/bin/env bash
# The two steps of scripts/test for one of its builds: plain, asan, tsan or debian-13.
#
#   test-build.sh compile BUILD [TARGET...] -- TEST...       builds what these tests depend on
#   test-build.sh run BUILD [MESON-OPTION...] -- TEST...     runs them
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/lib/sanitize.sh
source "$root/scripts/lib/sanitize.sh"

if [[ $2 == debian-13 ]] && ! grep -qx VERSION_CODENAME=trixie /etc/os-release; then
    exec "$root/scripts/in-root" trixie "$root/scripts/lib/test-build.sh" "$@"
fi

step=$1 name=$2 extra=()
folder=$(build_folder "$name")
shift 2
while [[ $1 != -- ]]; do
    extra+=("$1")
    shift
done
shift
tests=("$@")

# query FILTER: applies a jq filter to the array of the given tests that this build has.
query() {
    jq -r --slurpfile targets "$folder/meson-info/intro-targets.json" --arg folder "$folder/" --arg build "$name" \
        "map(select(.name | IN(\$ARGS.positional[]))) | $1" "$folder/meson-info/intro-tests.json" --args "${tests[@]}"
}

configure_build() {
    case $name in
    plain) ;;
    asan)
        # The GStreamer tools load the plugin, so the runtime must be a shared library that they can preload.
        # glslang has no type information for the vptr and function checks, and ASan reports bad pointers.
        configure_sanitized "$folder" address,undefined \
            "-fno-sanitize=vptr,function,null,pointer-overflow" \
            "-shared-libsan -Wl,-rpath,$(dirname "$($sanitizer_compiler -print-file-name="libclang_rt.asan-$(uname -m).so")")" \
            -Dauto_features=enabled -Dsamples=enabled
        ;;
    tsan)
        # The GPU drivers and GStreamer synchronise in ways that ThreadSanitizer cannot see.
        configure_sanitized "$folder" thread '' '' \
            -Dauto_features=disabled -D{daemon,metrics,systemd,fabric,png}=enabled
        ;;
    debian-13)
        # This is the one build that compiles each file alone, as the packages do, so it finds missing includes.
        configure "$folder" -Doptimization=0 -Dwerror=true -Dauto_features=enabled -Dtests=enabled -Dsamples=enabled
        ;;
    esac
}

compile_tests() {
    local targets
    # Two needs are implicit: guests use tests/host-compiler, and the test `install` installs everything.
    # shellcheck disable=SC2016 # These are jq's variables.
    mapfile -t targets < <(query '
        [.[].depends[]] as $ids
        | ($build == "plain" and any(.[].suite[]; endswith(":guest"))) as $guest
        | any(.name == "install") as $install
        | $targets[0][]
        | select((.id | IN($ids[])) or ($install and .installed)
            or ($guest and (.defined_in | contains("/tests/host-compiler/"))))
        | .filename[] | ltrimstr($folder)')
    targets+=("${extra[@]}")
    ((${#targets[@]} == 0)) || compile "$folder" "${targets[@]}"
}

run_tests() {
    local present command
    mapfile -t present < <(query '.[].name')
    ((${#present[@]})) || return 0
    # More tests run at once than there are cores, because most of them also wait.
    export MESON_TESTTHREADS=${MESON_TESTTHREADS:-$(($(nproc) + 2))} FRAMELANE_BUILD=$folder
    # The longer forms of the tests run once, in the plain build.
    [[ $name == plain ]] || unset FRAMELANE_TEST_ALL
    # Every pipeline makes a control socket, which must not show among the machine's own.
    FRAMELANE_DIR=$(mktemp -d)
    export FRAMELANE_DIR
    trap 'rm -rf "$FRAMELANE_DIR"' EXIT
    command=(meson test -C "$folder" --no-rebuild --print-errorlogs "${extra[@]}" "${present[@]}")
    if [[ $name == ?san ]]; then
        run_sanitized "${command[@]}"
    else
        "${command[@]}"
    fi
}

case $step in
compile)
    configure_build
    compile_tests
    ;;
run) run_tests ;;
esac
