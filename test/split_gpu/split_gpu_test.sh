#!/usr/bin/env bash
# The shim, over one fake GPU: xccl takes its parts for separate GPUs, and works on them.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
scripts=$(dirname "${BASH_SOURCE[0]}")/../../scripts
export FAKE_GPUS_BUILD=$bin/.. SPLIT_GPU_BUILD=$bin/.. FAKE_GPUS_COUNT=1 FAKE_GPUS_SMS=8

if [[ ! -e $bin/../lib/fake-gpus/libcuda.so.1 ]]; then
    skip "the split GPU" "needs the fake CUDA driver"
    totals
    exit
fi

for link in nvlink pcie isolated; do
    split=("$scripts/with-fake-gpus" isolated "$scripts/with-split-gpu" "$link" 4 "$bin/xccl_mp_unit")
    check "processes on $link" ends 0 '1 passed' "${split[@]}" split_gpu.
    check "threads on $link" ends 0 '1 passed' "${split[@]}" --threads split_gpu.
done
check "a wrong link is refused" ends 2 usage "$scripts/with-split-gpu" wifi 4 true
totals
