# shellcheck shell=bash
# Builds and runs tests under sanitizers. Source common.sh first.

# shellcheck source=scripts/lib/build.sh
source "${root:?source common.sh first}/scripts/lib/build.sh"

# Clang instruments code in half the time that GCC takes.
sanitizer_compiler=clang++-19

# configure_sanitized FOLDER SANITIZERS COMPILER-FLAGS LINKER-FLAGS [OPTION...]
# Compiling is most of the time, so each target is one unoptimised translation unit. The SIMD loops are never
# sanitized, so they come from the plain build.
configure_sanitized() {
    local loops=kernels/libsimd-loops.a.p/cpu_simd_kernels.cpp.o
    compile "${build:?}" "$loops"
    configure_for_tests "$sanitizer_compiler" "$1" "-Db_sanitize=$2" -Db_lundef=false \
        "-Dcpp_args=-g1 -Wno-deprecated-declarations $3" "-Dcpp_link_args=$4" -Doptimization=0 -Dunity_size=1000 \
        "-Dsimd_object=$(realpath "$build/$loops")" "${@:5}"
}

# run_sanitized COMMAND...: fails for a report from any process, even one that a test kills or expects to fail.
run_sanitized() {
    local reports status=0
    reports=$(mktemp -d)
    # Tests run some processes as other users.
    chmod 1777 "$reports"
    export TSAN_OPTIONS="log_path=$reports/report atexit_sleep_ms=0 second_deadlock_stack=1 ${TSAN_OPTIONS:-}"
    export ASAN_OPTIONS="log_path=$reports/report allocator_may_return_null=1 ${ASAN_OPTIONS:-}"
    export UBSAN_OPTIONS="log_path=$reports/report print_stacktrace=1 halt_on_error=1 ${UBSAN_OPTIONS:-}"
    export LSAN_OPTIONS="suppressions=$root/tests/support/leaks.supp print_suppressions=0 ${LSAN_OPTIONS:-}"
    # A suppression cannot match a driver that has been unloaded.
    export VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING=1

    "$@" || status=$?
    if compgen -G "$reports/*" >/dev/null; then
        cat "$reports"/* >&2
        status=1
    fi
    rm -rf "$reports"
    return "$status"
}
