#!/usr/bin/env bash
# The InfiniBand tests, for the guest of scripts/with-soft-roce:
#
#   scripts/with-soft-roce -- bash test/soft_roce.sh [BUILD]
set -uo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/tally.sh"
bin=${1:-build}/bin
if [[ ! -e /sys/class/infiniband/rxe1 || $(cat /sys/class/net/veth1/operstate) != up ]]; then
    echo "run this inside scripts/with-soft-roce" >&2
    exit 2
fi
export XCCL_BACKEND=host XCCL_SOCKET_IFNAME=lo

info_names_the_port() {
    "$bin/xccl" info | grep -F "rxe0:1: RoCE, MTU $1, GID 1 (::ffff:192.0.2.1); chosen"
}

info_times_a_pair() {
    "$bin/xccl" run --hosts 1,1 "$bin/xccl" info | grep -E "^pair +0 1 +ib +[0-9.]+ us"
}

allreduce_is_right() {
    local lines
    lines=$(XCCL_NET=ib "$bin/xccl" perf allreduce --ranks 4 --hosts 2 -b 8 -e 2M -f 64 -n 2 -w 1 \
        --json) || return
    echo "$lines"
    [[ $(grep -c '"transport": *"ib".*"wrong": *0' <<<"$lines") == 4 ]]
}

check "xccl info" info_names_the_port 4096 || { totals; exit; }
check "xccl info in a job" info_times_a_pair
check "xccl perf allreduce" allreduce_is_right
tally "port channels" "$bin/xccl_mp_unit" --verbose --keep 'port_channel.*_ib'
tally "connections" "$bin/xccl_mp_unit" --verbose --keep 'connection.*'
XCCL_NET=ib tally "collectives" "$bin/xccl_mp_unit" --keep --ranks 2+1 \
    collective_network.each_byte_crosses_once_in_each_step collective_network.no_rank_runs_ahead
XCCL_TEST_IB_PEER=rxe1 tally "queue pairs and order" "$bin/xccl_unit" ib_queue_pair ib_order
for scenario in late_receive long_send last_sum within_a_send; do
    check "a rank vanishes: $scenario" env XCCL_NET=ib "$bin/xccl_nccl_vanish" $scenario kill 2
done
# A kill and a stop in a collective, an abort in set-up, a kill in teardown, and a cut.
for seed in 16 5 14 8 19; do
    tally "fault $seed" "$bin/xccl_faults" matrix --ib veth1 --first $seed --cases 1
done

# The link now drops the packets of an end that keeps its own, larger MTU.
ip link set veth1 mtu 1500
XCCL_TEST_IB_PEER=rxe1 tally "leaving, with unequal MTUs" "$bin/xccl_unit" ib_leaving
totals
