#!/usr/bin/env bash
# PyTorch with libxccl_nccl preloaded, where there are a GPU and PyTorch.
set -uo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=test/tool/expect.sh
source "$here/../tool/expect.sh" "$@"
# shellcheck source=test/mps.sh
source "$here/../mps.sh"

if ! have_gpu || ! command -v torchrun >/dev/null; then
    skip PyTorch "needs a GPU and torchrun"
elif ! XCCL_BACKEND=cuda "$xccl" perf barrier --ranks 1 >/dev/null 2>&1; then
    skip PyTorch "needs a build with the CUDA Toolkit"
else
    start_private_mps && trap 'stop_private_mps; rm -rf "$scratch"' EXIT
    for hosts in 1 2; do
        check "4 ranks on $hosts hosts" ends 0 "captured_all_reduce is right.*carried out [0-9]+ NCCL" \
            env XCCL_BACKEND=cuda NCCL_DEBUG=INFO NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 \
            LD_PRELOAD="$bin/../lib/libxccl_nccl.so" torchrun --standalone --local-addr 127.0.0.1 \
            --nproc-per-node 4 "$here/../../python/tests/pytorch_check.py" --hosts $hosts
    done
    for scenario in shrink_plainly shrink_and_abort catch train; do
        check "one rank is killed: $scenario" ends 0 "$scenario is right" \
            env XCCL_BACKEND=cuda NCCL_SOCKET_IFNAME=lo LD_PRELOAD="$bin/../lib/nccl/libnccl.so.2" \
            python3 "$here/../../python/tests/pytorch_failures.py" $scenario
    done
fi
totals
