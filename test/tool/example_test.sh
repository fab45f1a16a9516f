#!/usr/bin/env bash
# The examples check their own results. XCCL_BACKEND=cuda runs them on the GPU.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"

# runs NAME RANKS [OPTION...] counts one test: every rank finds nothing wrong.
runs() {
    check "$1 on ${*:2}" ends 0 "(.*numbers, 0 wrong){$2}" \
        "$xccl" run -n "${@:2}" "$bin/example_$1"
}

if [[ ! -x $bin/example_allgather ]]; then
    skip "the examples" "needs XCCL_BUILD_EXAMPLES"
    totals
    exit
fi

check "allgather without a launcher" ends 0 "rank 0 gathered 1000 numbers, 0 wrong" \
    "$bin/example_allgather"
for name in builtin bootstrap put_signal allgather allreduce packets switch_channel; do
    runs $name 3
done
for name in port_channel proxy_request; do
    runs $name 3 --hosts 2
done
for ranks in 2 4 8; do
    runs fused_norm $ranks
done
check "fused_norm on 3" ends 1 "takes 2, 4 or 8 ranks" "$xccl" run -n 3 "$bin/example_fused_norm"
runs experts 4
runs experts 3 --hosts 2,1
check dead_rank ends 137 "(.*rank [1-3] checked 10 numbers, 0 wrong){3}" \
    "$xccl" run -n 4 --grace 60 "$bin/example_dead_rank"

if [[ ! -x $bin/example_cuda_runtime ]]; then
    skip cuda_runtime "needs a build with the CUDA Toolkit"
elif [[ $XCCL_BACKEND != cuda ]]; then
    skip cuda_runtime "needs the cuda backend"
else
    runs cuda_runtime 3
fi
totals
