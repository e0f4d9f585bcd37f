#!/usr/bin/env bash
# neon.sh SOURCE...: builds the property test for AArch64, and runs it under qemu-user.
set -euo pipefail
root=$(cd "$(dirname "$0")/../../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Highway and fmt are used as headers alone, so the host's will do; the rest of its headers would not.
mkdir "$work/include"
ln -s "$(pkg-config --variable=includedir libhwy)/hwy" "$(pkg-config --variable=includedir fmt)/fmt" "$work/include"

# One unit for everything but the loops: most of the time goes into parsing the same headers.
for source in "$@"; do
    [[ $source == */simd/* ]] && unit=loops || unit=rest
    printf '#include "%s"\n' "$(realpath "$source")" >>"$work/$unit.cpp"
done
compile() {
    aarch64-linux-gnu-g++ -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-psabi \
        -DFMT_HEADER_ONLY -isystem "$work/include" -I"$root" -I"$root/pipeline/include" -c "$@"
}
compile -O2 "$work/loops.cpp" -o "$work/loops.o" &
compile -O1 "$work/rest.cpp" -o "$work/rest.o"
wait $!
aarch64-linux-gnu-g++ -static "$work/loops.o" "$work/rest.o" -o "$work/properties"

qemu-aarch64 "$work/properties" 2 | tee "$work/log"
grep -q '^ok .* on neon ' "$work/log"
