# shellcheck shell=bash
# Configuring and building, for the scripts that run what they build. Source common.sh first.
#
# Scripts that run side by side may share a build folder: each function here holds the folder's lock.

# Meson uses ccache wherever it is installed. In this mode a cache miss does not run the preprocessor twice.
export CCACHE_DEPEND=1

# configure FOLDER [OPTION...]: sets a build folder up, or brings an existing one to these options.
configure() (
    local folder=$1 stamp=$1/configured-with log command
    shift
    mkdir -p "$folder"
    exec 9>"$folder/lock"
    flock 9
    command=(meson setup "$@" "$folder" "${root:?}")
    if [[ -f $folder/build.ninja ]]; then
        command+=(--reconfigure)
        # With the same options as last time, Ninja runs Meson only if a build file has changed.
        [[ ! -f $stamp || $(<"$stamp") != "$*" ]] || command=(ninja -C "$folder" build.ninja)
    fi
    if ! log=$("${command[@]}" 2>&1 9>&-); then
        say "$log"
        die "Meson could not configure $folder"
    fi
    echo "$*" >"$stamp"
)

# Everything, with warnings as errors: what the tests and the linters need. Most of the compiler's time goes into
# headers, so this is a unity build, which joins a target's files into a few translation units.
# GCC also collects its garbage less often.
configure_all() {
    install_all_packages
    CXX_LD=mold configure "${build:?}" -Dwerror=true -Dauto_features=enabled -Dtests=enabled -Dbench=enabled \
        -Dsamples=enabled -Dunity=on -Dunity_size=32 -Dcpp_args=--param=ggc-min-heapsize=600000
}

# compile FOLDER [TARGET...]
compile() {
    flock --close "$1/lock" ninja -C "$1" -j "$(nproc)" "${@:2}" >&2
}

# build_folder NAME: the folder of one of the builds of scripts/test.
build_folder() {
    if [[ $1 == plain ]]; then
        realpath -m "$build"
    else
        realpath -m "$build/$1"
    fi
}
