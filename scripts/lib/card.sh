# shellcheck shell=bash
# Boots a guest that has model cards and the driver. Source common.sh first.

# shellcheck source=scripts/lib/kbuild.sh
source "${root:?source common.sh first}/scripts/lib/kbuild.sh"

# What card_run reads, beside the variables of guest.sh.
card_descriptions=()
card_commands=()
card_iommu=false
card_screen=false

card_prepare_qemu() {
    use_own_loader "$1" "$1/usr/bin/qemu-system-x86_64"
    cat >"$1/qemu" <<'END'
#!/bin/sh
usr=${0%/*}/usr
export QEMU_MODULE_DIR="$usr/lib/x86_64-linux-gnu/qemu"
exec "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
END
    chmod +x "$1/qemu"
}

# Debian 12's QEMU has no vfio-user-pci device.
card_use_qemu() {
    debian_unpack --with-depends --then card_prepare_qemu qemu trixie-backports qemu-system-x86 || exit
    guest_qemu=$cache/qemu/qemu
}

card_prepare_compliance() {
    use_own_loader "$1" "$1/usr/bin/v4l2-compliance"
}

# Debian 12's v4l2-compliance is older than Linux 6.12, and fails every driver for what the kernel has added.
# tools/v4l2-compliance runs this one.
card_use_compliance() {
    debian_unpack --with-depends --then card_prepare_compliance v4l-utils trixie v4l-utils || exit
}

# Card N is at 0000:0(N+1):00.0.
card_add_devices() {
    local folder=$1 n
    if $card_iommu; then
        guest_qemu_args+=(-device "intel-iommu,intremap=on,caching-mode=on")
        # Unmapping at once is what lets the model catch a late write.
        guest_append+=" intel_iommu=on iommu.strict=1"
    fi
    # After it resets a link faster than 5 GT/s, Linux waits for a status bit that QEMU's port never sets.
    for n in "${!card_descriptions[@]}"; do
        guest_qemu_args+=(
            -device "pcie-root-port,id=port$n,chassis=$((n + 1)),x-speed=5,x-width=4"
            -device "{\"driver\": \"vfio-user-pci\", \"bus\": \"port$n\", \"x-msg-timeout\": 120000,
                \"socket\": {\"type\": \"unix\", \"path\": \"$folder/card$n\"}}"
        )
    done
    if $card_screen; then
        guest_qemu_args+=(-device "bochs-display,xres=1280,yres=720,romfile=")
        guest_modules+=(bochs)
    fi
    guest_qemu_args+=(
        -device "virtio-serial-pci,id=card-serial"
        -chardev "socket,id=card-control,path=${folder//,/,,}/control"
        -device "virtserialport,bus=card-serial.0,chardev=card-control,name=card-control"
    )
}

card_clean_up() {
    [[ -z ${card_pid:-} ]] || kill "$card_pid" 2>/dev/null || true
    rm -rf "$card_work"
}

# card_run [COMMAND...]: as guest_run, but 125 also if the model saw a fault. It sets the EXIT trap.
card_run() {
    local modules=${build:?}/driver/$guest_series model=$build/tests/card/model/framelane-card-model
    local tools=$root/tests/card/tools arguments=() word status=0
    card_work=$(mktemp -d)
    trap card_clean_up EXIT

    for word in "${card_descriptions[@]}"; do
        arguments+=(--card "$word")
    done
    for word in "${card_commands[@]}"; do
        arguments+=(--do "$word")
    done
    "$model" "$card_work" "${arguments[@]}" &
    card_pid=$!
    until [[ -S $card_work/control ]]; do
        kill -0 "$card_pid" 2>/dev/null || return 2
        sleep 0.02
    done

    card_use_qemu
    kbuild_modules "$guest_series" "$root/driver" "$modules" || die "cannot build the driver"
    card_add_devices "$card_work"
    echo "install framelane ${tools@Q}/load-driver ${modules@Q}/framelane.ko" >"$modules/modprobe.conf"
    guest_modules+=("-C ${modules@Q}/modprobe.conf framelane")
    guest_variables+=("PATH=$tools:$PATH" "FRAMELANE_MODULE=$modules/framelane.ko")
    (guest_run "$@") || status=$?
    ((status != 124 && status != 125)) || return "$status"

    wait "$card_pid" || {
        say "${0##*/}: the card model saw a fault"
        status=125
    }
    card_pid=
    return "$status"
}
