# shellcheck shell=bash
# Configuring and building, for the scripts that run what they build. Source common.sh first.
#
# Scripts that run side by side may share a build folder: each function here holds the folder's lock.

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

# configure_for_tests COMPILER FOLDER [OPTION...]: sets a folder up to compile quickly. Most of a compiler's time
# goes into headers, so this is a unity build, which joins a target's files into a few translation units.
configure_for_tests() {
    CXX="'$root/scripts/lib/compiler' $1" CXX_LD=mold configure "$2" -Dtests=enabled -Dunity=on "${@:3}"
}

# Everything, with warnings as errors: what the tests and the linters need.
configure_all() {
    install_all_packages
    configure_for_tests "${CXX:-g++}" "${build:?}" -Dunity_size=32 -Dwerror=true -Dauto_features=enabled \
        -Dbench=enabled -Dsamples=enabled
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
