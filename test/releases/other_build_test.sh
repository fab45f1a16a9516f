#!/usr/bin/env bash
# Kernels of other headers, and ranks of other source code, are refused by name.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export XCCL_BACKEND=host
lib=$bin/../lib edited=$scratch/edited
checkout=(-Iinclude -Idevice_headers)
own=(-I"$bin/../generated" "${checkout[@]}")
other=(-I"$edited/build/generated" -I"$edited/include" -I"$edited/device_headers")
shared=(-L"$lib" -lxccl -lm "-Wl,-rpath,$lib")

# An edit that changes no size, as a change of protocol may not.
edits_a_header() {
    mkdir "$edited" && cp -r CMakeLists.txt cmake include device_headers src python_free_tools "$edited" &&
        echo 'enum { XCCL_EDITED };' >>"$edited/device_headers/xccl/device/all.h" &&
        cmake -S "$edited" -B "$edited/build" -DXCCL_WITH_CUDA=OFF -DXCCL_BUILD_EXAMPLES=OFF \
            -DXCCL_BUILD_BENCHMARKS=OFF -DXCCL_INSTALL=OFF
}

# program NAME COMPILER_ARGUMENT...
program() { cc test/releases/load_kernel.c "${@:2}" -o "$scratch/$1"; }

# loads STATUS PATTERN NAME INCLUDE_OPTION...
loads() { program "${@:3}" "${shared[@]}" && ends "$1" "$2" "$scratch/$3"; }

# cuda_source NAME INCLUDE_OPTION... makes NAME.so, as a framework's extension would be made.
cuda_source() {
    echo '#include <xccl/device/all.h>' >"$scratch/$1.cu" &&
        nvcc -std=c++17 -arch=sm_90 -shared -Xcompiler -fPIC "${@:2}" "$scratch/$1.cu" -o "$scratch/$1.so"
}

check "the library's headers" loads 0 accepted own "${own[@]}"
check "the same, without their digest" loads 0 accepted checkout "${checkout[@]}"
check "editing a header" edits_a_header &&
    check "the edited headers" loads 1 "kernel idle_kernel_entry was compiled with other headers" other "${other[@]}"

if ! command -v nvcc >/dev/null; then
    skip "kernels that a program launches itself" "needs nvcc"
elif check "nvcc" cuda_source fresh "${own[@]}" && check "nvcc, on the edited headers" cuda_source stale "${other[@]}"; then
    refusal="stale.* was compiled with other headers"
    check "a CUDA source of the library's headers" ends 0 accepted "$scratch/own" "$scratch/fresh.so"
    check "one of others, loaded at the start" ends 1 "$refusal" env LD_PRELOAD="$scratch/stale.so" "$scratch/own"
    check "one of others, loaded later" ends 1 "$refusal" "$scratch/own" "$scratch/stale.so"
fi

echo 'const unsigned long xccl_source_digest = 7;' >"$scratch/digest.c"
# shellcheck disable=SC2016
check "linking another build" program 1 "${own[@]}" "$scratch/digest.c" "$lib/libxccl.a" -lm -pthread &&
    cp "$scratch/own" "$scratch/0" &&
    check "both ranks name a rank of another build" ends 1 "(.*rank 1 runs another build of xccl){2}" \
        "$xccl" run -n 2 --grace 60 bash -c 'exec "$0/$XCCL_RANK"' "$scratch"
totals
