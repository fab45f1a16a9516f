#!/usr/bin/env bash
# Checks that a default build has code for every GPU from sm_80 on, and that the library's kernels
# compile for four generations without spills in their main loops.
#
#   test/targets/gpus.sh [SOURCE...]    only these sources of kernels
#
# Needs nvcc 12.8 or later, nvdisasm, cuobjdump and jq. The disassembly stays in build-gpus/sass.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

generations=(80 90 100 120)
build="build-gpus"
sass=$build/sass
small_image=src/core/xccl_image_xccl_core_trace_marker.fatbin

configure_default() {
    cmake -S . -B $build -G Ninja --log-level=WARNING -UXCCL_CUDA_ARCHITECTURES \
        -DXCCL_BUILD_EXAMPLES=OFF -DXCCL_BUILD_BENCHMARKS=OFF
}

# Machine code runs on the later GPUs of its generation, but embedded GPUs may need the PTX.
covers_every_gpu() {
    cmake --build $build --target $small_image || return
    local code sm
    code=$(cuobjdump --list-elf --list-ptx $build/$small_image) || return
    echo "$code"
    for sm in $(nvcc --list-gpu-code | grep -Eo '[0-9]+'); do
        ((sm < 80)) || grep -q "sm_${sm%?}0\.cubin" <<<"$code" || { echo "sm_$sm lacks code" && return 1; }
    done
    grep -q 'sm_80\.ptx' <<<"$code"
}

library_sources() {
    jq -r --arg root "$PWD/" '.[] | select(.command | contains("XCCL_KERNEL_IMAGE="))
        | .file | ltrimstr($root) | select(startswith("src/"))' $build/compile_commands.json
}

# find_loops SM SOURCE leaves the source's main loops in a file, each line led by the SM.
find_loops() {
    set -o pipefail
    local stem=$sass/${2//\//_}.$1
    nvcc -x cu -std=c++17 -cubin -lineinfo -arch="sm_$1" -Werror all-warnings -Iinclude \
        -Idevice_headers -Isrc -I"$build/generated" -o "$stem.cubin" "$2" &&
        nvdisasm -c -g "$stem.cubin" >"$stem.sass" &&
        awk -f test/targets/spills.awk "$stem.sass" | sed "s/^/sm_$1 /" >"$stem.loops"
}

compile() {
    local sm source
    export -f find_loops
    export build sass
    for source; do
        for sm in "${generations[@]}"; do printf '%s\0' "$sm" "$source"; done
    done | xargs -0 -n 2 -P "$(nproc)" bash -c 'find_loops "$@"' -
}

probes_are_told_apart() {
    compile test/targets/spill_probes.cu || return
    local loops sm
    loops=$(cat $sass/*.loops) && rm $sass/*.loops
    echo "$loops"
    for sm in "${generations[@]}"; do
        grep -q "^sm_$sm inside [1-9]" <<<"$loops" || return
        [[ $(awk -v sm="sm_$sm" '$1 == sm && $2 == "outside" { print $3 }' <<<"$loops") == 0 ]] || return
    done
}

# Prints the kernel's main loops that use local memory more often than known_spills.txt allows.
new_spills() {
    local sm allowed
    read -ra allowed < <(grep "^$1 " test/targets/known_spills.txt)
    for sm in "${generations[@]}"; do
        allowed=("${allowed[@]:1}")
        awk -v sm="sm_$sm" -v kernel="$1_entry" -v allowed="${allowed[0]-0}" '
            $1 == sm && $2 == kernel && $3 > allowed + 0 {
                print sm ": " $3 " of the " $4 " instructions of the loop at " $5 " use local memory"
            }' $sass/*.loops
    done
}

no_new_spills() { ! new_spills "$1" | grep .; }

# Prints, for each generation on which the kernel spills, the count of its worst loop.
worst_loops() {
    awk -v kernel="$1_entry" '$2 == kernel && $3 > most[$1] + 0 { most[$1] = $3 }
        END { for (sm in most) if (most[sm]) print sm ": " most[sm] }' $sass/*.loops | sort -V | xargs
}

judge() {
    local kernel worst
    for kernel in $(awk '{ sub(/_entry$/, "", $2); print $2 }' $sass/*.loops | sort -u); do
        worst=$(worst_loops "$kernel")
        if [[ $worst && ! $(new_spills "$kernel") ]]; then
            skip "$kernel does not spill" "it is known to; $worst"
        else
            check "$kernel does not spill" no_new_spills "$kernel"
        fi
    done
}

if ! nvcc --list-gpu-code 2>/dev/null | grep -qx "sm_${generations[-1]}"; then
    skip "kernels for other GPUs" "needs nvcc 12.8 or later"
elif check "configuring a default build" configure_default; then
    rm -rf $sass && mkdir $sass
    check "a default build has code for every GPU" covers_every_gpu
    check "a spill is told from other uses of local memory" probes_are_told_apart
    sources=("$@")
    if (($# == 0)); then
        check "the example on clusters compiles" compile examples/fused_norm/clustered.cu
        rm -f $sass/*.loops
        mapfile -t sources < <(library_sources)
    fi
    check "the kernels compile" compile "${sources[@]}" && judge
fi
totals
