#!/usr/bin/env bash
# service_test.sh BUILD: in the guest, runs the unit under a real systemd, and reports in TAP.
set -euo pipefail
[[ ${FRAMELANE_GUEST:-} == 1 ]] || { echo "this changes the system; run it with scripts/guest" >&2 && exit 2; }

# Either may be under /var, which is covered below.
build=/run/build source=/run/source
mkdir "$build" "$source"
mount --rbind "$1" "$build"
mount --rbind "$(dirname "$0")/../.." "$source"
config=/etc/framelane/framelaned.toml
framelane=$build/apps/framelane/framelane

install_service() {
    local folder
    modprobe overlay
    mkdir -p /run/etc/{upper,work} /run/units /run/bin/{apps/framelaned,pipeline/framelane}
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work etc /etc
    for folder in lib cache log tmp; do
        mount -t tmpfs -o mode=755 tmpfs "/var/$folder"
    done
    systemd-sysusers - <"$source/data/framelane.sysusers" 2>/dev/null
    # What udev would do.
    chgrp video /dev/video0
    chgrp audio /dev/snd/*
    chgrp kvm /dev/udmabuf
    mknod /dev/closed c 1 11
    chgrp kvm /dev/closed
    chmod 660 /dev/video0 /dev/snd/* /dev/udmabuf /dev/closed

    # In the build's layout, where it looks for its library.
    cp "$build/apps/framelaned/framelaned" /run/bin/apps/framelaned/
    cp "$(ldd "$build/apps/framelaned/framelaned" | awk '/libframelane/ { print $3 }')" /run/bin/pipeline/
    cp "$build/modules/alsa/alsa.so" /run/bin/pipeline/framelane/
    sed 's|=/.*/framelaned --|=/run/bin/apps/framelaned/framelaned --|' "$build/apps/framelaned/framelaned.service" \
        >/run/units/framelaned.service
    cp /lib/systemd/system/systemd-journald.{service,socket} /run/units/
    for folder in sysinit basic shutdown; do
        echo '[Unit]' >"/run/units/$folder.target"
    done
    mkdir /etc/framelane
    cat >"$config" <<'END'
timeout = 600
metrics = "127.0.0.1:9477"
[streams.cam]
pipeline = "v4l2 device=/dev/video0 width=320 height=180 control.brightness=100"
group = "video"
[streams.sound]
pipeline = "alsa device=hw:Loopback,1 sample-rate=8000 channels=1"
[streams.bars]
pipeline = "pattern width=64 height=16 fps=5 live=true allocator=udmabuf"
END
    mkdir /run/units/framelaned.service.d
    printf '[Service]\nTimeoutSec=600\nWatchdogSec=600\n' >/run/units/framelaned.service.d/slow-guest.conf
}

start_systemd() {
    mkdir -p /run/systemd/system
    env -i container=test SYSTEMD_UNIT_PATH=/run/units unshare --pid --fork --mount-proc \
        /lib/systemd/systemd --unit=basic.target --log-target=kmsg >/dev/null 2>&1 &
    launcher=$!
    until [[ -S /run/systemd/private ]]; do
        kill -0 "$launcher"
        sleep 0.1
    done
    inside systemctl start systemd-journald
}

inside() { nsenter "--pid=/proc/$launcher/ns/pid_for_children" "--mount=/proc/$launcher/ns/mnt" "$@"; }
property() { inside systemctl show --value -p "$1" framelaned; }
stream() { "$framelane" streams --json | jq -r --arg name "$1" ".[] | select(.name == \$name) | $2"; }
frames_of() { timeout 300 "$framelane" run subscribe "stream=$1" frames=3 ! discard; }

runs_as_its_user() { [[ $(stat -c %U "/proc/$(stream cam .pid)") == framelane ]]; }
captures() { frames_of cam && [[ $(stat -c %G:%a /run/framelane/cam) == video:660 ]]; }
captures_sound() { frames_of sound; }
allocates() { frames_of bars && [[ $(stream bars .memory) == dma-buf ]]; }
serves_metrics() { curl -sf --max-time 300 --noproxy '*' http://127.0.0.1:9477/metrics | grep -c 'stream_frames_total{' >/dev/null; }

brightness() { v4l2-ctl -d /dev/video0 -C brightness; }

# reload_with_brightness VALUE TEXT: reloads, and waits until the journal has the text.
reload_with_brightness() {
    local tries=0
    sed -i -E "s/(control.brightness=)[0-9]+/\\1$1/" "$config"
    inside systemctl reload framelaned || return
    until inside journalctl -q -u framelaned | grep -c "$2" >/dev/null; do
        ((++tries < 100)) || return
        sleep 0.5
    done
}

changes_a_control_in_place() {
    local before
    before=$(stream cam .pid)
    reload_with_brightness 999 'the reload changed nothing' && [[ $(brightness) == *' 100' ]] &&
        reload_with_brightness 150 'cam: set v4l2.control.brightness=150' && [[ $(brightness) == *' 150' ]] &&
        [[ $(stream cam .pid) == "$before" ]]
}

refuses_a_bad_reload() {
    echo oops >>"$config"
    ! inside systemctl reload framelaned 2>/dev/null && sed -i '$d' "$config" && frames_of cam
}

refuses_to_record_in_its_private_tmp() {
    printf '[streams.lost]\npipeline = "pattern width=8 height=8 frames=1 ! write path=/tmp/a.y4m"\n' >>"$config"
    ! inside systemctl reload framelaned 2>/dev/null && sed -i '/streams.lost/,$d' "$config"
}

keeps_other_devices_closed() {
    local before tries=0
    before=$(stream cam .pid)
    printf '[streams.closed]\npipeline = "read path=/dev/closed format=gray8 width=8 height=8"\n' >>"$config"
    inside systemctl reload framelaned || return
    until inside journalctl -q -u framelaned | grep -c '/dev/closed.*EPERM' >/dev/null; do
        ((++tries < 100)) || return
        sleep 0.5
    done
    [[ $(stream cam .pid) == "$before" ]]
}

# It must come before the stop, which fails if a pipeline does meanwhile.
mends_a_stream() {
    sed -i 's|read path=/dev/closed|pattern fps=5 live=true|' "$config"
    inside systemctl reload framelaned && frames_of closed
}

# Twenty frames of 8 MiB, under a limit of 100 MiB. It runs before systemd takes the cgroups over.
refuses_a_pool_beyond_its_cgroup() {
    local group=/sys/fs/cgroup/small said
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir "$group"
    echo 100M >"$group/memory.max"
    said=$(echo "$BASHPID" >"$group/cgroup.procs" &&
        exec "$framelane" run pattern format=bgra width=1920 height=1080 frames=1 ! queue hold=20 ! discard 2>&1)
    [[ $? == 1 && $said == *"limit of the process's cgroup"* ]] && rmdir "$group"
}

stops_cleanly() { inside systemctl stop framelaned && [[ $(property Result) == success && -d /run/framelane ]]; }

count=0
check() {
    local verdict=ok
    "${@:2}" >&2 || verdict="not ok"
    echo "$verdict $((++count)) - $1"
    [[ $verdict == ok ]] || inside journalctl -q -n 30 >&2
}

install_service
mount -t cgroup2 cgroup2 /sys/fs/cgroup
check "a pool beyond the memory of its cgroup is refused" refuses_a_pool_beyond_its_cgroup
start_systemd
check "the service gets ready" inside systemctl start framelaned
check "it runs as its own user" runs_as_its_user
check "it captures, and gives the stream to its group" captures
check "it captures sound" captures_sound
check "it allocates udmabufs" allocates
check "it serves metrics" serves_metrics
check "a reload changes a control in place, and refuses a value that the camera does" changes_a_control_in_place
check "reloading a bad config fails, and the streams go on" refuses_a_bad_reload
check "a recording in /tmp, which would go with the service, is refused" refuses_to_record_in_its_private_tmp
check "a reload adds a stream, which cannot open another device of the user's groups" keeps_other_devices_closed
check "a reload mends a stream that keeps failing" mends_a_stream
check "it stops cleanly, and leaves the directory for subscribers" stops_cleanly
echo "1..$count"
