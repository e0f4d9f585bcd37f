#!/bin/bash
# doctor.sh FRAMELANE: `framelane doctor` over drivers that work, lie, crash and hang. It reports in TAP.
set -euo pipefail
framelane=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
count=0

# check NAME COMMAND...
check() {
    local name=$1
    shift
    if "$@" >&2; then
        echo "ok $((++count)) - $name"
    else
        echo "not ok $((++count)) - $name"
        cat table >&2
    fi
}

# examine FAULT [OPTION...]: with that fault in the OpenCL test layer.
examine() {
    FRAMELANE_TEST_OPENCL=$1 "$framelane" doctor --json "${@:2}" >table
}

# row USER TEST [MEMORY]: the row for that user and memory, by default memfd, passes a jq test.
row() {
    jq -e --arg user "$1" "any(.probes[]; .memory == \"${3:-memfd}\" and .user == \$user and ($2))" table
}

examine '' --timeout 600
check "OpenCL aliases" row 'opencl 0' '.result == "yes" and .route == "opencl-host-pointer" and .bytes_per_second > 0'
check "Vulkan aliases" row 'vulkan 0' '.result == "yes" and .route == "vulkan-host-pointer" and .bytes_per_second > 0'
check "the CPU's reads are timed" row cpu '.result == "yes" and .bytes_per_second > 0'
for api in opencl vulkan; do
    check "$api takes read-only memory" row "$api 0" ".route == \"$api-host-pointer\"" read-only
    check "$api is timed with aliasing" row "$api 0 access=alias" '.route != "dma" and .bytes_per_second > 0' default
    check "$api is timed with DMA" row "$api 0 access=dma" '.route == "dma" and .bytes_per_second > 0' default
done
check "every kind has a row" jq -e '["udmabuf", "heap", "cma", "hugepages", "cuda", "display", "O_DIRECT", "RDMA"] - [.probes[] | .memory, .user] == []' table
check "every no has a cause and a remedy" jq -e 'all(.probes[] | select(.result == "no"); .cause and (.remedy | test("^.dmesg") | not))' table
check "it leaves no file" test "$(ls -A)" = table

examine crash-on-import --timeout 600
check "a crash is a row" row 'opencl 0' '.result == "crashed" and (.cause | test("signal 6.*test layer crashes")) and .remedy'
check "the probes after a crash run" row 'vulkan 0' '.result == "yes"'

export VK_ICD_FILENAMES=/none VK_DRIVER_FILES=/none
examine wrong-past-2mb --timeout 600
check "an import that lies is a no" row 'opencl 0' '.result == "no" and (.cause | test("from byte 2097152")) and (.remedy | test("^use Vulkan"))'

examine exit-on-load --timeout 600
check "a driver that exits while it loads is a row" jq -e 'any(.probes[]; .user == "opencl" and .result == "crashed")' table

FRAMELANE_TEST_OPENCL=hang-on-load "$framelane" doctor --timeout 2 >table
check "a hang is a row of the table" grep -E '^ +any +opencl +hung \[[0-9]+\]$' table
check "its note has the remedy" grep -F 'raise --timeout' table
check "the hung process has gone" test -z "$(find /proc -maxdepth 2 -name cwd -lname "$work" -execdir grep -x framelane comm \; 2>/dev/null)"

check "a folder that does not exist is bad usage" test "$("$framelane" doctor --directory absent || echo $?)" = 2
echo "1..$count"
