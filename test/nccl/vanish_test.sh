#!/usr/bin/env bash
# A rank that vanishes under NCCL's API. XCCL_BACKEND=cuda runs it on a GPU, and XCCL_NET=ib over ib.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
export XCCL_SOCKET_IFNAME=lo XCCL_NET=${XCCL_NET:-tcp}
unset XCCL_TIMEOUT

vanishes() { check "$1, by $2, on $3 hosts" "$bin/xccl_nccl_vanish" "$@"; }

for hosts in 1 2 3; do
    vanishes late_receive exit $hosts
    vanishes long_send exit $hosts
    vanishes last_sum kill $hosts
done
for hosts in 1 2; do
    vanishes late_receive kill $hosts
    for scenario in last_receive late_send no_call split abort_and_exit abort_within_exit; do
        vanishes $scenario exit $hosts
    done
    if [[ $XCCL_BACKEND == host ]]; then
        vanishes within_a_send kill $hosts
        vanishes exit_at_once exit $hosts
    else
        skip "within_a_send and exit_at_once on $hosts hosts" "an end within a kernel can fault other clients of MPS"
    fi
done

# A plan's waits for packets name no peer.
cp "$(dirname "${BASH_SOURCE[0]}")/../../examples/plans/allreduce_packets.json" "$scratch"
if "$xccl" plan check "$scratch/allreduce_packets.json" >/dev/null 2>&1; then
    check "pair_sum, in a plan" ends 0 "by allreduce_packets" \
        env XCCL_PLANS="$scratch" XCCL_REPORT=1 "$bin/xccl_nccl_vanish" pair_sum kill 1
else
    skip "pair_sum, in a plan" "needs a build with jansson"
fi
totals
