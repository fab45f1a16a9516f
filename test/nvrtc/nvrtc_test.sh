#!/usr/bin/env bash
# The device headers compile under NVRTC, which has no C library, with no warning and no GPU.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

# The probes reach every call that has PTX of its own.
text='#include "test/shell/scope_probes.cu"
XCCL_INLINE void meet(const xccl_mesh_handle *mesh, xccl_team team) { xccl_mesh_barrier(mesh, team); }
XCCL_KERNEL(meeting, xccl_mesh_handle, meet);'

# compiles SM INSTRUCTION...
compiles() {
    local instruction
    "$bin/xccl_nvrtc_compile" "$text" -I. -Iinclude -Idevice_headers -std=c++17 -arch="compute_$1" \
        2>&1 >"$scratch/ptx" | diff /dev/null - || return
    for instruction in "${@:2}"; do
        grep -qF "$instruction" "$scratch/ptx" || { echo "the PTX lacks $instruction" && return 1; }
    done
}

if [[ -x $bin/xccl_nvrtc_compile ]]; then
    check sm_80 compiles 80 '.entry meeting_entry(' ld.acquire.sys
    check sm_90 compiles 90 '.entry meeting_entry(' ld.acquire.sys griddepcontrol.wait
else
    skip NVRTC "needs a build with the CUDA Toolkit and its libnvrtc"
fi
totals
