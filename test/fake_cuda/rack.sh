#!/usr/bin/env bash
# Runs COMMAND as the ranks of a job on NODES machines of 4 GPUs, which are network namespaces on a
# bridge. They share no Unix socket, so only a fabric can join their memory.
#
#     scripts/with-fake-gpus rack test/fake_cuda/rack.sh NODES COMMAND...
set -uo pipefail
if [[ ${1-} != --inside ]]; then
    exec unshare --map-root-user --net "$0" --inside "$@"
fi
nodes=$2
shift 2

keepers=() ranks=()
trap 'kill "${keepers[@]}"' EXIT
ip link add name rack type bridge && ip link set dev rack up || exit
for ((node = 0; node < nodes; node++)); do
    unshare --net sleep 900 >/dev/null 2>&1 &
    keepers+=($!)
    while [[ $(readlink "/proc/$!/ns/net") == $(readlink /proc/self/ns/net) ]]; do sleep 0.01; done
    there=(nsenter --target $! --net)
    ip link add name "port$node" type veth peer name uplink netns $! &&
        ip link set dev "port$node" master rack up &&
        "${there[@]}" ip address add "192.0.2.$((node + 1))/24" dev uplink &&
        "${there[@]}" ip link set dev lo up && "${there[@]}" ip link set dev uplink up || exit
    until [[ $("${there[@]}" ip link show dev uplink) == *"state UP"* ]]; do sleep 0.05; done
done

export XCCL_SIZE=$((4 * nodes)) XCCL_ROOT=192.0.2.1:29400 XCCL_JOB_TOKEN=rack XCCL_NET=tcp
export XCCL_SOCKET_IFNAME=uplink
for ((rank = 0; rank < XCCL_SIZE; rank++)); do
    XCCL_RANK=$rank XCCL_LOCAL_RANK=$rank timeout 600 nsenter --target "${keepers[rank / 4]}" --net "$@" &
    ranks+=($!)
done
status=0
for rank in "${ranks[@]}"; do wait "$rank" || status=$?; done
exit $status
