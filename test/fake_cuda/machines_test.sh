#!/usr/bin/env bash
# The cuda backend on each machine of scripts/with-fake-gpus.
set -uo pipefail
FAKE_GPUS_BUILD=$(realpath -- "${1:?usage: machines_test.sh BUILD_FOLDER}")
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh

bin=$FAKE_GPUS_BUILD/bin
if [[ ! -e $FAKE_GPUS_BUILD/lib/fake-gpus/libcuda.so.1 ]]; then
    skip "fake GPUs" "needs a build by GCC for x86-64, with the CUDA Toolkit 12.1 or later"
    totals
    exit
fi
export FAKE_GPUS_BUILD FAKE_GPUS_SMS=2 # a call's time grows with its blocks

# cases MACHINE LAYOUTS ARGUMENT...
cases() {
    tally "$1, ranks $2" scripts/with-fake-gpus "$1" "$bin/xccl_mp_unit" --jobs 2 --ranks "${@:2}"
}

for machine in nvswitch pcie pairs isolated broken-p2p rack; do
    tally "$machine, the driver's rules" scripts/with-fake-gpus $machine "$bin/xccl_driver_rules"
done
tally "nvswitch, the runtime" scripts/with-fake-gpus nvswitch "$bin/xccl_unit" \
    runtime_launch runtime_memory runtime_share

results=(collective_result.many_ranks)
collectives=("${results[@]}" 'collective_algorithm.*' 'collective_small.*' 'machine.*'
    collective_graph.ranks_need_not_all_capture)
windows=('window.*' 'switch.*')
failures=('abort.*' 'collective_failure.*' 'hold.*')
channels=('channel.*' 'mesh.*' 'pipe.*' 'signal.*' port_channel.ping_pong transfer.many_ranks
    alltoallv.many_ranks)

cases nvswitch 3 "${collectives[@]}" "${windows[@]}" "${failures[@]}" "${channels[@]}" \
    'multicast.*' 'ib_gpu.*' 'nccl_*' collective_window.views_differ_by_rank
cases nvswitch 2 'one_thread.*' 'starvation.*'
cases nvswitch 4 'multicast_window.*'
cases nvswitch 8 "${results[@]}"
cases nvswitch 4 --threads "${results[@]}" "${windows[@]}"

cases pcie 2 "${collectives[@]}" "${windows[@]}" "${failures[@]}" "${channels[@]}"

# Memory channels and windows join the ranks of a host, and port channels any.
for machine in pairs:4 isolated:2 broken-p2p:2; do
    cases "${machine%:*}" "${machine#*:}" "${collectives[@]}" "${windows[@]}" "${failures[@]}" "${channels[@]}"
done
cases pairs 2 "${windows[@]}" 'channel.*'
cases isolated 3 --threads "${results[@]}"
for machine in nvswitch pcie pairs isolated; do
    cases $machine 4 'traffic.*'
done

# shellcheck disable=SC2016
one_gpu_each='CUDA_VISIBLE_DEVICES=$XCCL_RANK exec "$@"'
for machine in nvswitch isolated; do
    tally "$machine, one visible GPU for each rank" scripts/with-fake-gpus $machine \
        "$bin/xccl" run -n 2 bash -c "$one_gpu_each" - "$bin/xccl_mp_unit" "${results[@]}"
done

# on_rack NODES NAME...
on_rack() {
    tally "rack, $1 nodes" scripts/with-fake-gpus rack test/fake_cuda/rack.sh "$1" "$bin/xccl_mp_unit" "${@:2}"
}

if unshare --map-root-user --net ip link add name rack type bridge 2>/dev/null; then
    on_rack 2 machine.a_rack_is_one_host "${results[@]}" "${windows[@]}" 'abort.*' 'channel.*' \
        'collective_failure.*' port_channel.ping_pong transfer.many_ranks multicast_window.multicast_spans_a_rack
    on_rack 18 machine.a_rack_is_one_host
else
    skip "a rack" "needs ip, user namespaces and a bridge"
fi
totals
