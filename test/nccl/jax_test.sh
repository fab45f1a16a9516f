#!/usr/bin/env bash
# JAX with either library preloaded, where there are a GPU and JAX.
set -uo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=test/tool/expect.sh
source "$here/../tool/expect.sh" "$@"
# shellcheck source=test/mps.sh
source "$here/../mps.sh"
export JAX_PLATFORMS=cuda XLA_PYTHON_CLIENT_PREALLOCATE=false
unset XCCL_LOG # it would win over NCCL_DEBUG

if ! have_gpu || ! python3 -c 'import jax; jax.devices()' >/dev/null 2>&1; then
    skip JAX "needs a GPU and JAX with its CUDA plug-in"
elif ! XCCL_BACKEND=cuda "$xccl" perf barrier --ranks 1 >/dev/null 2>&1; then
    skip JAX "needs a build with the CUDA Toolkit"
else
    start_private_mps && trap 'stop_private_mps; rm -rf "$scratch"' EXIT
    for library in nccl/libnccl.so.2 libxccl_nccl.so; do
        check "2 ranks on $library" ends 0 "stands in for NCCL.*ppermute is right.*ppermute is right" \
            env XCCL_BACKEND=cuda NCCL_DEBUG=VERSION NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 \
            "$xccl" run -n 2 env LD_PRELOAD="$bin/../lib/$library" python3 "$here/../../python/tests/jax_check.py"
    done
fi
totals
