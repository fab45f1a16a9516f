#!/usr/bin/env bash
# Ranks that share one GPU agree even where a memory scope is too narrow for two GPUs, so this reads
# the PTX of each call that synchronises with a peer.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

# has PROBE INSTRUCTION... The slow path of a wait is a function of its own, and does not count.
has() {
    local body instruction
    body=$(sed -n "/\.entry $1(/,/^}/p" "$ptx")
    for instruction in "${@:2}"; do
        [[ $body == *"$instruction"* ]] || { echo "the PTX lacks $instruction" && return 1; }
    done
}

# in_order PROBE INSTRUCTION... Each stands after the one before it.
in_order() {
    local rest instruction
    rest=$(sed -n "/\.entry $1(/,/^}/p" "$ptx")
    for instruction in "${@:2}"; do
        [[ $rest == *"$instruction"* ]] || { echo "the PTX lacks $instruction there" && return 1; }
        rest=${rest#*"$instruction"}
    done
}

# The accesses of a signal that goes as a store, which is a function of its own.
stores_signals() {
    local found
    found=$(sed -n '/\.func.*xccl_store_signals.*($/,/^}/p' "$ptx" |
        grep -oE '(fence|atom|red|st)\.[a-z_]+\.(sys|gpu)' | grep -v atom.relaxed.gpu | xargs)
    [[ $found == fence.*.sys" atom.acq_rel.gpu st.release.sys st.release.sys" ]] ||
        { echo "the PTX has $found" && return 1; }
}

probe() { check "$1" has "$@"; }

if ! command -v nvcc >/dev/null; then
    skip "memory scopes" "needs nvcc"
    totals
    exit
fi
ptx=$(mktemp)
trap 'rm -f "$ptx"' EXIT
if check "the probes compile" nvcc -std=c++17 -arch=sm_90 -ptx -Iinclude -Idevice_headers \
    -o "$ptx" test/shell/scope_probes.cu; then
    probe send red.release.sys
    probe send_relaxed red.relaxed.sys
    check "a signal without atomics" stores_signals
    probe await ld.acquire.sys.global.u64
    probe await_relaxed ld.relaxed.sys.global.u64
    probe try_once ld.acquire.sys.global.u64
    probe put_packets8 st.relaxed.sys.global.u64
    probe put_packets16 st.relaxed.sys.global.v2.u64
    probe take_packets8 ld.relaxed.sys.global.u64
    probe take_packets16 ld.relaxed.sys.global.v2.u64
    probe packet_wait_all ld.relaxed.sys.global.v2.u64
    probe mesh_arrive st.release.sys.global.u64
    probe mesh_await ld.acquire.sys.global.u64
    probe mesh_await_peer ld.acquire.sys.global.u64
    probe round_send st.relaxed.sys.global.v2.u64
    probe round_send_all st.relaxed.sys.global.v2.u64
    probe round_receive ld.relaxed.sys.global.v2.u64
    probe round_receive_batch ld.relaxed.sys.global.v2.u64
    probe window_share fence.release.sys st.relaxed.sys.global.v2.u64 ld.acquire.sys.global.v2.u64
    probe lane_room ld.acquire.sys.global.u64
    probe lane_arrival ld.acquire.sys.global.u64 ld.acquire.sys.global.v2.u64
    probe lane_put_word st.relaxed.sys.global.v2.u64
    probe lane_take_word ld.relaxed.sys.global.v2.u64
    probe lane_announce st.relaxed.sys.global.v2.u64
    probe lane_await_words ld.relaxed.sys.global.v2.u64
    probe lane_commit fence.acq_rel.sys st.relaxed.sys.global.v2.u64
    probe lane_release red.release.sys st.release.sys
    probe lane_release_words red.relaxed.sys red.release.sys st.release.sys
    probe grid_barrier atom.acq_rel.gpu ld.acquire.gpu
    probe switch_load multimem.ld_reduce.relaxed.sys.global.{add.{v4.f32,f64,u32,u64},{min,max}.{s,u}{32,64}} \
        multimem.ld_reduce.relaxed.sys.global.add.acc::f32.v4.{f16x2,bf16x2}
    probe switch_store multimem.st.relaxed.sys.global.v4.f32
    probe switch_reduce_into atom.relaxed.sys.global.cas.b64 \
        multimem.red.relaxed.sys.global.{add.{v4.{f32,f16x2,bf16x2},f64,u32,u64},{min,max}.{s,u}{32,64}}
    check switch_barrier in_order switch_barrier fence.proxy.alias st.release.sys ld.acquire.sys \
        fence.proxy.alias
    for name in bulk_put bulk_steps; do
        check $name in_order $name mbarrier.init fence.proxy.async cp.async.bulk.shared::cluster.global
        probe $name mbarrier.try_wait.parity cp.async.bulk.global.shared::cta
        check "$name ends its writes" in_order $name "cp.async.bulk.wait_group 0" fence.proxy.async
    done
    check "ptxas takes the probes" ptxas -arch=sm_90 -o /dev/null "$ptx"
    probe port_put st.release.sys.global.u64 ld.acquire.gpu
    probe port_flush st.release.sys.global.u64 ld.acquire.sys.global.u64
fi
totals
