#!/usr/bin/env bash
# The connection suite over TCP between two network namespaces, which a veth pair with an ordinary
# MTU joins. The ranks have the same host name and no host id, so they must find out by themselves
# that they cannot map each other.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"

# Runs as the root of a namespace of its own, which becomes rank 0's host.
two_hosts() {
    local near=$1 far=$2 root=$3 keeper rank status=0
    shift 3
    unshare --net sleep 600 >/dev/null 2>&1 &
    keeper=$!
    # shellcheck disable=SC2064
    trap "kill $keeper" EXIT
    eventually has_own_namespace "$keeper" || return
    local there=(nsenter --target "$keeper" --net) options=()
    [[ $near == *:* ]] && options=(nodad)
    ip link add name near type veth peer name far netns "$keeper" &&
        ip address add "$near" dev near "${options[@]}" &&
        "${there[@]}" ip address add "$far" dev far "${options[@]}" &&
        ip link set dev lo up && "${there[@]}" ip link set dev lo up &&
        ip link set dev near up && "${there[@]}" ip link set dev far up || return
    eventually is_running near && eventually is_running far "${there[@]}" || return

    export XCCL_SIZE=2 XCCL_ROOT=$root XCCL_JOB_TOKEN=${token-namespaces} XCCL_NET=tcp XCCL_LOG=info
    export XCCL_SOCKET_IFNAME=near,far
    XCCL_RANK=1 timeout 300 "${there[@]}" "$@" &
    rank=$!
    XCCL_RANK=0 timeout 300 "$@" || status=$?
    wait "$rank" || status=$?
    awk '$1 == "near:" { print "the link carried", int($2 / 2^20), "and", int($10 / 2^20), "MiB" }' \
        /proc/net/dev
    return "$status"
}

has_own_namespace() { [[ $(readlink "/proc/$1/ns/net") != $(readlink /proc/self/ns/net) ]]; }

# is_running LINK [PREFIX...]
is_running() { [[ $("${@:2}" ip link show dev "$1") == *"state UP"* ]]; }

export -f two_hosts is_running has_own_namespace eventually
private=(unshare --map-root-user --net)
if ! "${private[@]}" ip link add name near type veth peer name far 2>/dev/null; then
    skip "TCP between network namespaces" "needs ip, user namespaces and veth"
    totals
    exit
fi

# crosses NEAR FAR ROOT: the cases write 16 MiB in each direction.
crosses() {
    ends 0 'over tcp.*[1-9][0-9]* passed, 0 failed.*carried (1[6-9]|2[0-9]) and (1[6-9]|2[0-9]) MiB' \
        "${private[@]}" bash -c 'two_hosts "$@"' two_hosts "$@" \
        "$bin/xccl_mp_unit" connection.large_writes_land_before_their_signal
}

check "IPv4 between namespaces" crosses 192.0.2.1/24 192.0.2.2/24 192.0.2.1:29400
if "${private[@]}" test -e /proc/net/if_inet6; then
    check "IPv6 between namespaces" crosses 2001:db8::1/64 2001:db8::2/64 '[2001:db8::1]:29400'
else
    skip "IPv6 between namespaces" "this kernel has no IPv6"
fi

# The launcher's word that the job spans hosts lets rank 0 give up as soon as rank 1 has called.
# shellcheck disable=SC2016
as_torchrun='RANK=$XCCL_RANK WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 exec env -u XCCL_RANK -u XCCL_SIZE "$@"'

without_token() {
    token='' ends 2 "$1" "${private[@]}" bash -c 'two_hosts "$@"' two_hosts \
        192.0.2.1/24 192.0.2.2/24 192.0.2.1:29400 bash -c "$as_torchrun" - \
        "$bin/xccl_mp_unit" connection
}

advice='[^'$'\n'']*export XCCL_JOB_TOKEN='
check "without a token, another machine is refused" \
    without_token "mp_unit: rank 1 cannot join at 192.0.2.1:29400, on another machine$advice"
check "without a token, rank 0 says why nobody comes" \
    without_token "mp_unit: ranks on other machines cannot join$advice"
totals
