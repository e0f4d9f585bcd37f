# shellcheck shell=bash
# Fits the kit to this machine: which libraries its programs load, and which drivers they find.
#
# The machine's drivers were built for the machine's libraries, which may be newer than the kit's. So the kit's
# copy of a library is used only where the machine has none, or one that is too old for the kit's programs.

: "${kit:?}" "${work:?}"

# Where containers and some distributions keep drivers that the dynamic loader may not know of.
driver_folders=(/usr/local/nvidia/lib64 /usr/local/nvidia/lib /run/opengl-driver/lib /usr/lib/wsl/lib
    /usr/lib/x86_64-linux-gnu/nvidia/current /usr/lib/x86_64-linux-gnu/intel-opencl /opt/rocm/lib)
vulkan_drivers=(libGLX_nvidia.so.0 libvulkan_{radeon,intel,intel_hasvk,nouveau,virtio,dzn,lvp}.so)
opencl_drivers=(libnvidia-opencl.so.1 libamdocl64.so libigdrcl.so libRusticlOpenCL.so.1 libpocl.so.2)

# What was done to fit the kit, for the report.
adjustments=()
library_path=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
own_glibc=false

# trace_loading PROGRAM [LIBRARY...]: what the dynamic loader would load, and its complaints. Nothing is run.
trace_loading() {
    local settings=(LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 "LD_PRELOAD=${*:2}")
    if $own_glibc; then
        env "${settings[@]}" "$kit/glibc/ld-linux-x86-64.so.2" --library-path "$kit/glibc:$library_path" "$1"
    else
        env "${settings[@]}" "LD_LIBRARY_PATH=$library_path" "$1"
    fi 2>&1
}

has_library() { [[ $(trace_loading "$kit/tools/clinfo" "$1") != *"cannot be preloaded"* ]]; }

# Links the kit's copy of each library that the loader misses or finds too old. Fails if that changed nothing.
supply_libraries() {
    local complaints program library name names=("$kit"/fallback/*) changed=1
    complaints=$(
        trace_loading "$kit/tools/clinfo" "${names[@]##*/}"
        for program in "${programs[@]}"; do trace_loading "$program"; done
    )
    if ! $own_glibc && [[ $complaints == *"version \`GLIBC_"* || $complaints != *libc.so.6* ]]; then
        own_glibc=true
        adjustments+=("The machine's C library is too old, so the kit uses its own.")
        return
    fi
    for library in "${names[@]}"; do
        name=${library##*/}
        [[ ! -e $work/lib/$name ]] || continue
        if [[ $complaints == *"'$name' from LD_PRELOAD cannot"* || $complaints == *"/$name: version "* ]]; then
            ln -s "$library" "$work/lib"
            supplied+=("$name")
            changed=0
        fi
    done
    return "$changed"
}

# Gives each program a script of its name on PATH, which starts it with the chosen libraries.
write_launchers() {
    local program command
    for program in "${programs[@]}"; do
        command=(env "LD_LIBRARY_PATH=$library_path" "$program")
        ! $own_glibc || command=("$kit/glibc/ld-linux-x86-64.so.2" --library-path "$kit/glibc:$library_path" "$program")
        printf '#!%s\nexec %s"$@"\n' "$BASH" "$(printf '%q ' "${command[@]}")" >"$work/bin/${program##*/}"
        chmod +x "$work/bin/${program##*/}"
    done
    export PATH=$work/bin:$PATH FRAMELANE_PROGRAM_DIRS=$work/bin FRAMELANE_SOURCE_DIR=$kit/tree
    FRAMELANE_PLUGIN_PATH=$(find "$kit/tree/build" -name '*.so' -printf '%h\n' | sort -u | paste -sd :)
    export FRAMELANE_PLUGIN_PATH
}

# is_unlisted LIBRARY FOLDER...: true if the machine has this driver, and no manifest in the folders names it.
is_unlisted() { ! grep -qRsF "${1%.so*}.so" "${@:2}" && has_library "$1"; }

# manifest FILE LIBRARY: Vulkan's loader and EGL's read the same form.
manifest() {
    mkdir -p "${1%/*}"
    echo "{\"file_format_version\": \"1.0.0\", \"ICD\": {\"library_path\": \"$2\", \"api_version\": \"1.3.0\"}}" >"$1"
    adjustments+=("No manifest in the usual places names $2, so the kit wrote one.")
}

# Containers often get a driver's libraries without its manifests. A user's own choice of drivers is kept.
find_drivers() {
    local driver folders
    if [[ -z ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]]; then
        export XDG_DATA_DIRS=${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:$work/share
        IFS=: read -ra folders <<<"/etc:/etc/xdg:${HOME:-}/.local/share:$XDG_DATA_DIRS"
        for driver in "${vulkan_drivers[@]}"; do
            if is_unlisted "$driver" "${folders[@]/%//vulkan/icd.d}"; then
                manifest "$work/share/vulkan/icd.d/$driver.json" "$driver"
            fi
        done
    fi
    # NVIDIA's Vulkan driver starts through its EGL driver.
    if [[ -z ${__EGL_VENDOR_LIBRARY_FILENAMES:-}${__EGL_VENDOR_LIBRARY_DIRS:-} ]] &&
        is_unlisted libEGL_nvidia.so.0 {/etc,/usr/share}/glvnd/egl_vendor.d; then
        manifest "$work/share/egl/nvidia.json" libEGL_nvidia.so.0
        export __EGL_VENDOR_LIBRARY_DIRS=$work/share/egl
    fi
    if [[ -z ${OCL_ICD_VENDORS:-} ]]; then
        export OCL_ICD_VENDORS=$work/share/opencl/
        mkdir -p "$OCL_ICD_VENDORS"
        cp /etc/OpenCL/vendors/*.icd /run/opengl-driver/etc/OpenCL/vendors/*.icd "$OCL_ICD_VENDORS" 2>/dev/null
        for driver in "${opencl_drivers[@]}"; do
            if is_unlisted "$driver" "$OCL_ICD_VENDORS"; then
                echo "$driver" >"$OCL_ICD_VENDORS/$driver.icd"
                adjustments+=("No manifest in the usual places names $driver, so the kit wrote one.")
            fi
        done
    fi
}

fit_to_machine() {
    local folder programs supplied=()
    mkdir "$work/lib" "$work/bin"
    for folder in "${driver_folders[@]}"; do
        [[ ! -d $folder ]] || library_path+=:$folder
    done
    mapfile -t programs < <(find "$kit/tools" "$kit/tree/build" -type f -perm -u+x ! -name '*.so*')
    # A library of the kit's may in turn need another, or a newer one.
    while supply_libraries; do :; done
    ((${#supplied[@]} == 0)) || adjustments+=("The kit supplies ${supplied[*]}.")
    write_launchers
    find_drivers
}
