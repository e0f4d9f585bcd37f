# shellcheck shell=bash
# Boots a Debian kernel in QEMU on the host's own root, and runs a command there. Source common.sh first.

# shellcheck source=scripts/lib/debian.sh
source "${root:?source common.sh first}/scripts/lib/debian.sh"

# What guest_run reads; scripts/guest has an option for each.
guest_series=6.12
guest_memory=2G
guest_cpus=1
guest_append=
guest_timeout=0
guest_log=
guest_qemu=qemu-system-x86_64
guest_qemu_args=()
guest_modules=()
guest_shares=()
guest_variables=()

PATH=$PATH:/usr/sbin:/sbin

# Compiling is slow on an emulated CPU, so guests share what they compile. With one target and one form of each
# kernel, PoCL also takes what the host has built.
guest_compiling=("POCL_CACHE_DIR=$cache/pocl-guest" POCL_KERNELLIB_NAME=sse2 POCL_LLVM_CPU_NAME=x86-64
    POCL_WORK_GROUP_SPECIALIZATION=0 "MESA_SHADER_CACHE_DIR=$cache/pocl-guest" MESA_DISK_CACHE_MULTI_FILE=true)

# Indexes the modules, and readies those that the guest needs before it can reach the rest.
guest_prepare_kernel() {
    local release module count=10
    [[ -d $1/lib/modules ]] || ln -s usr/lib "$1/lib"
    release=$(ls "$1/lib/modules")
    depmod -b "$1" "$release" && mkdir "$1/early" || return
    while read -r module; do
        count=$((count + 1))
        xz -dcf "$module" >"$1/early/$count.ko" || return
    done < <(modprobe -C /dev/null -d "$1" -S "$release" --show-depends -a \
        virtio_pci virtio_console 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
}

# guest_kernel SERIES: fetches 6.12 or 6.1, and sets guest_kernel_dir and guest_kernel_release (uname -r).
guest_kernel() {
    local meta package
    case $1 in
    6.12) meta=linux-image-6.12-amd64 ;;
    6.1) meta=linux-image-amd64 ;;
    *) die "there is no guest kernel '$1'; use 6.12 or 6.1" ;;
    esac
    guest_kernel_dir=$cache/linux-$1
    if [[ ! -d $guest_kernel_dir ]]; then
        package=$(debian_depends bookworm "$meta" | grep '^linux-image-') ||
            die "apt cannot find $meta; the guest needs an amd64 host with Debian's security source"
        debian_unpack --then guest_prepare_kernel "linux-$1" bookworm "$package" || exit
    fi
    guest_kernel_release=$(ls "$guest_kernel_dir/lib/modules")
}

# guest_write_job COMMAND...: the script that the guest runs, with the part of our environment that it needs.
guest_write_job() {
    local name
    for name in $(compgen -e); do
        case $name in
        FRAMELANE_* | GTEST_* | GST_* | FI_* | VK_* | OCL_* | OPENCL_* | POCL_* | MESON_* | *SAN_OPTIONS | \
            LD_LIBRARY_PATH | PATH | TERM | CI)
            printf 'export %q\n' "$name=${!name}"
            ;;
        esac
    done
    printf 'export %q\n' HOME=/tmp XDG_RUNTIME_DIR=/run FRAMELANE_GUEST=1 "FRAMELANE_CACHE=$cache" \
        "${guest_compiling[@]}" 'MODPROBE_OPTIONS=-d /run/guest/kernel' "${guest_variables[@]}"
    if [[ ${guest_requests:-} ]]; then
        printf 'export %q\n' "FRAMELANE_HOST_COMPILER=$guest_requests"
        # shellcheck disable=SC2016 # The guest expands this.
        printf 'export OPENCL_LAYERS=%q${OPENCL_LAYERS:+:$OPENCL_LAYERS}\n' \
            "${build:?}/tests/host-compiler/libhost-compiler-layer.so"
    fi
    printf 'cd %q || exit 125\n' "$(pwd -P)"
    for name in "${guest_modules[@]}"; do
        printf 'modprobe %s || exit 125\n' "$name"
    done
    if (($#)); then
        echo "exec ${*@Q}"
    else
        stty size | awk '{ print "stty rows", $1, "cols", $2 }'
        echo "PS1='guest:\\w# ' exec bash --norc -i"
    fi
}

# guest_write_initramfs FOLDER COMMAND...: writes FOLDER/initramfs, and adds the shares to guest_devices.
guest_write_initramfs() {
    local work=$1 tree=$1/tree folder path real count=0
    shift
    mkdir -p "$tree"/{bin,guest,host,modules,new,proc} "$work/result" "$cache/pocl-guest"
    cp /bin/busybox "$tree/bin"
    cp "$guest_kernel_dir"/early/*.ko "$tree/modules"
    install "$root/scripts/lib/guest-init.sh" "$tree/init"
    guest_write_job "$@" >"$tree/guest/job"
    (($#)) || touch "$tree/guest/interactive"
    printf '#!/bin/sh\nexec /sbin/modprobe -d /run/guest/kernel "$@"\n' >"$tree/guest/modprobe"
    chmod +x "$tree/guest/modprobe"

    # The guest has a /tmp, /run and /dev of its own, which would hide these.
    {
        printf '%s\n' /run/guest/kernel "$(realpath "$guest_kernel_dir")"
        for folder in "$root" "${build:?}" "$cache"; do
            [[ -d $folder ]] || continue
            real=$(realpath "$folder")
            for path in "$real" "$folder"; do
                case $path in
                /tmp/* | /run/* | /dev/*) printf '%s\n' "$path" "$real" ;;
                esac
            done
        done
    } >"$tree/guest/visible"

    for path in "$work/result" . "$cache/pocl-guest" "${guest_shares[@]}"; do
        real=$(realpath -e "$path") || die "there is no folder $path to share"
        [[ $real != / ]] || die "the guest cannot have / writable; run this from another folder"
        guest_devices+=(-virtfs
            "local,path=${real//,/,,},mount_tag=share$count,security_model=none,multidevs=remap")
        ((count > 0)) || real=/run/guest/result
        echo "share$((count++)) $real"
    done >"$tree/guest/writable"

    (cd "$tree" && find . | cpio -o -H newc -R 0:0 --quiet) >"$work/initramfs"
}

# Builds the guest's OpenCL programs on the host, until guest_requests is removed.
guest_start_compiler() {
    local server=${build:?}/tests/host-compiler/host-compiler
    [[ -x $server ]] || return 0
    mkdir -p "$cache/pocl-guest"
    guest_requests=$(mktemp -d "$(realpath "$cache/pocl-guest")/requests.XXXXXX")
    env -u OPENCL_LAYERS "${guest_compiling[@]}" "$server" "$guest_requests" </dev/null &>/dev/null &
}

guest_clean_up() {
    if [[ ${guest_pid:-} ]]; then
        kill "$guest_pid" 2>/dev/null || true
        wait "$guest_pid" || true
    fi
    rm -rf "$guest_work" "${guest_requests:-}"
}

# guest_run [COMMAND...]: returns the command's status, 124 after a timeout, or 125 if the guest failed.
# It sets the EXIT trap: a script that has its own calls this in a subshell.
guest_run() {
    (($#)) || [[ -t 0 ]] || die "a shell in the guest needs a terminal; or give a command to run"
    guest_kernel "$guest_series"
    guest_work=$(mktemp -d)
    trap guest_clean_up EXIT
    local work=${guest_work//,/,,} guest_devices=() stream input=/dev/null ended=0
    guest_start_compiler
    guest_write_initramfs "$guest_work" "$@"

    guest_devices+=(-device virtio-serial-pci)
    if (($#)); then
        # Plain files never push back, so no output is still in QEMU when the guest powers off.
        for stream in stdout stderr; do
            : >"$guest_work/$stream"
            guest_devices+=(-chardev "file,id=$stream,path=$work/$stream,append=on"
                -device "virtserialport,chardev=$stream,name=$stream")
        done
    else
        input=/dev/tty
        guest_devices+=(-chardev "stdio,id=terminal,signal=off" -device "virtconsole,chardev=terminal")
    fi

    # Five-level page tables, bytewise string moves and speculation defences only slow an emulated CPU down.
    # With fixed addresses, QEMU reuses the code that it translated for one process in the next.
    local quick='mitigations=off norandmaps nokaslr cryptomgr.notests no_timer_check'
    # The caller's devices come first, as an IOMMU must precede what it serves.
    timeout --foreground --kill-after 5 "$guest_timeout" "$guest_qemu" \
        -nodefaults -no-user-config -display none -no-reboot \
        -machine q35,memory-backend=ram,sata=off,smbus=off -accel "${FRAMELANE_GUEST_ACCEL:-tcg}" \
        -cpu max,la57=off,erms=off,fsrm=off -smp "$guest_cpus" -m "$guest_memory" \
        -object "memory-backend-memfd,id=ram,size=$guest_memory,share=on" \
        -chardev "file,id=console,path=$work/console" -serial chardev:console \
        -kernel "$guest_kernel_dir/boot/vmlinuz-$guest_kernel_release" -initrd "$guest_work/initramfs" \
        -append "console=ttyS0 quiet panic=-1 $quick $guest_append" \
        "${guest_qemu_args[@]}" \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        "${guest_devices[@]}" <"$input" &
    guest_pid=$!

    local followers=()
    if (($#)); then
        tail -c +1 -f -s 0.1 --pid "$guest_pid" "$guest_work/stdout" &
        followers+=($!)
        tail -c +1 -f -s 0.1 --pid "$guest_pid" "$guest_work/stderr" >&2 &
        followers+=($!)
    fi
    wait "$guest_pid" || ended=$?
    guest_pid=
    ((${#followers[@]} == 0)) || wait "${followers[@]}" || true

    if [[ -s $guest_work/result/status ]]; then
        [[ -z $guest_log ]] || cp "$guest_work/result/dmesg" "$guest_log"
        return "$(<"$guest_work/result/status")"
    fi
    if [[ -s $guest_work/console ]]; then
        [[ -z $guest_log ]] || cp "$guest_work/console" "$guest_log"
        tail -n 60 "$guest_work/console" >&2
    fi
    if ((ended == 124)); then
        say "${0##*/}: the guest was stopped after $guest_timeout seconds"
        return 124
    fi
    say "${0##*/}: the guest ended before its command did (QEMU's status: $ended)"
    return 125
}
