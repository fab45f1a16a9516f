#!/usr/bin/env bash
# Under MPICH's real launcher, two processes are one job or get an error, and never run alone.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"

if ! command -v mpiexec.hydra >/dev/null; then
    skip "jobs under Hydra" "mpiexec.hydra is not installed"
    totals
    exit
fi

export XCCL_SOCKET_IFNAME=lo
hydra=(mpiexec.hydra -iface lo -n 2)
job=("$xccl" perf allreduce -b 1K -e 1K)
check "one job" ends 0 "ranks 2," "${hydra[@]}" "${job[@]}"
check "-pmi-port" ends 1 "PMI_ID and PMI_PORT are set" "${hydra[@]}" -pmi-port "${job[@]}"
check "an inherited size of 1" ends 1 "WORLD_SIZE=1 .* PMI_SIZE=2" \
    env RANK=0 WORLD_SIZE=1 "${hydra[@]}" "${job[@]}"
totals
