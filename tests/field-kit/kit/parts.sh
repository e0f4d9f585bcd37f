# shellcheck shell=bash
# The parts of a run. Each is a function part_NAME, made of the steps in steps.sh.

: "${kit:?}" "${work:?}" "${step_seconds:?}"

# NAME, its share of the time that is left, and what it does. Time that a part does not use goes to later ones.
# shellcheck disable=SC2034 # ./run reads it.
parts=(
    "machine   2  describes the kernel, the memory devices and the GPU drivers"
    "doctor    5  runs framelane doctor"
    "vulkan    9  runs the tests of the Vulkan stages"
    "opencl    9  runs the tests of the OpenCL stages"
    "cuda      3  runs the tests of the CUDA stage"
    "pipelines 4  times 4K pipelines on each GPU interface"
    "bench     6  runs the GPU benchmarks"
)

# has_device API: whether a driver offers a device. A driver that crashes or hangs counts, so that it is tested.
has_device() {
    [[ -f $work/has-$1 ]] || attempt "$work/has-$1" 20 framelane explain pattern ! convert "on=$1" format=nv12 \
        ! discard >/dev/null
    ! grep -q "this machine has no $1 device" "$work/has-$1"
}

describe_system() {
    uname -srm
    grep -h PRETTY_NAME /etc/os-release
    grep -m 1 'model name' /proc/cpuinfo
    echo "$(nproc) cores, user $EUID, memlock $(ulimit -l)"
    grep -E '^(MemTotal|CmaTotal|HugePages_Total)' /proc/meminfo
    ls -ld /dev/udmabuf /dev/dma_heap/* /dev/dri/* /dev/kfd /dev/nvidia* /dev/video* /sys/class/iommu/* 2>/dev/null
    local device
    for device in /sys/bus/pci/devices/*; do
        grep -qs '^0x03' "$device/class" || continue
        echo "${device##*/}:" "$(cat "$device"/{vendor,device,current_link_speed,current_link_width} 2>/dev/null |
            tr '\n' ' ')driver $(basename "$(readlink "$device/driver")")"
    done
    env | grep -E '^(VK_|OCL_|OPENCL_|RUSTICL_|MESA_|CUDA_VISIBLE|FRAMELANE_(ALLOCATOR|TEST))'
    true
}

part_machine() {
    step system 10 bash -c "$(declare -f describe_system); describe_system"
    step devices 20 framelane devices
    ! command -v nvidia-smi >/dev/null || step nvidia-smi 20 nvidia-smi --format=csv \
        --query-gpu=name,driver_version,memory.total,compute_cap,pcie.link.gen.max,pcie.link.width.current
    if has_device vulkan; then step vulkaninfo 20 env -u DISPLAY -u WAYLAND_DISPLAY vulkaninfo; fi
    if has_device opencl; then step clinfo 20 clinfo; fi
}

part_doctor() { step doctor 600 framelane doctor --timeout "$((step_seconds / 3 + 1))"; }

# The tests name the route that they expect, and /dev/udmabuf would change it.
tests_on() {
    has_device "$1" || { skip "$1" "this machine has no $1 device" && return; }
    FRAMELANE_ALLOCATOR=memfd tests compute-tests "*/$1"
    FRAMELANE_ALLOCATOR=memfd tests gpu-convert-tests "*/$1"
}

part_vulkan() { tests_on vulkan; }
part_opencl() { tests_on opencl; }
part_cuda() { tests cuda-tests '*'; }

# time_pipeline NAME FORMAT STAGE...: three seconds of 4K frames, and the route of each link.
time_pipeline() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    step "$1" "$step_seconds" bash -o pipefail -c '
        timeout --foreground --preserve-status -s INT 3 framelane run --report report.json "$@" &&
            grep -E "\"(route|dma_bytes)\": [^n]" report.json | tr -d " \n"' pipeline \
        pattern kind=counter "format=$2" width=3840 height=2160 "${@:3}" ! discard
}

part_pipelines() {
    local api kernels=$kit/tree/samples/kernels invert sobel
    time_pipeline "the source alone" bgra
    for api in vulkan:comp opencl:cl; do
        invert=(! "${api%:*}" "file=$kernels/invert.${api#*:}")
        sobel=(! "${api%:*}" "file=$kernels/sobel.${api#*:}")
        api=${api%:*}
        has_device "$api" || { skip "$api" "this machine has no $api device" && continue; }
        time_pipeline "$api: invert" bgra "${invert[@]}"
        time_pipeline "$api: sobel" bgra "${sobel[@]}"
        time_pipeline "$api: UYVY to NV12" uyvy ! convert "on=$api" format=nv12
        time_pipeline "$api: convert and three kernels" uyvy ! convert "on=$api" format=bgra \
            "${invert[@]}" "${sobel[@]}" "${invert[@]}"
    done
}

# benchmark PROGRAM COMMAND...
benchmark() {
    is_packed "$1" || { skip "$1" "this kit lacks it" && return; }
    step "$1" "$((2 * step_seconds))" "${@:2}"
}

part_bench() {
    has_device vulkan || has_device opencl || { skip bench "this machine has no GPU device" && return; }
    benchmark bench-gpu-access bench-gpu-access
    has_device opencl || { skip "the other benchmarks" "this machine has no opencl device" && return; }
    if has_device vulkan; then benchmark bench-gpu-convert bench-gpu-convert --wall; fi
    # Its status is 1 if it misses a target that was set for PoCL, which is no fault on a GPU.
    # shellcheck disable=SC2016 # The inner shell expands it.
    benchmark bench-compute bash -c 'bench-compute || (($? == 1))'
}
