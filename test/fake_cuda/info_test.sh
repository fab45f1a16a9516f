#!/usr/bin/env bash
# The table of links that xccl info draws on fake GPUs.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"

if [[ ! -e $bin/../lib/fake-gpus/libcuda.so.1 ]]; then
    skip "xccl info on fake GPUs" "needs a build that has the fake driver"
    totals
    exit
fi
export FAKE_GPUS_BUILD=$bin/.. FAKE_GPUS_COUNT=4 FAKE_GPUS_SMS=2
fake=$(dirname "${BASH_SOURCE[0]}")/../../scripts/with-fake-gpus

check "pairs" ends 0 "0  -  A  B  B.*3  B  B  A  -.*A  nvlink; passed.*with atomics.*B  pcie; no peer access; xccl uses host memory" \
    "$fake" pairs "$xccl" info
check "pcie" ends 0 "A  pcie; passed the test; xccl uses each other's memory, without atomics" "$fake" pcie "$xccl" info
check "a broken link is an error" ends 1 "writes were lost; xccl uses host memory.*error.*GPUs 0 and 1.*IOMMU" \
    "$fake" broken-p2p "$xccl" info
check "NCCL_P2P_DISABLE's setting" ends 0 "XCCL_PEER_ACCESS=0; xccl uses host memory" \
    env XCCL_PEER_ACCESS=0 "$fake" nvswitch "$xccl" info
check "a job" ends 0 '"links":\[\{"from":0,"to":1,"link":"pcie","test":"no_access","atomics":false,"uses":"host_memory"\}\]' \
    "$fake" isolated "$xccl" run -n 2 "$xccl" info --json
totals
