#!/usr/bin/env bash
# Processes that share a GPU without MPS are told why they are slow, and no others are.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
export FAKE_GPUS_BUILD=$bin/..

if [[ ! -e $FAKE_GPUS_BUILD/lib/fake-gpus/libcuda.so.1 ]]; then
    skip "sharing without MPS" "needs the fake CUDA driver"
    totals
    exit
fi

# warns TIMES GPUS ARGUMENT... runs 3 ranks on that many GPUs.
warns() {
    local output
    output=$(FAKE_GPUS_COUNT=$2 FAKE_GPUS_SMS=8 "$(dirname "${BASH_SOURCE[0]}")/../../scripts/with-fake-gpus" \
        nvswitch "$bin/xccl_mp_unit" --ranks 3 "${@:3}" comm.slots_go_latest_first 2>&1)
    echo "$output"
    [[ $output == *'1 passed, 0 failed'* ]] &&
        (($(grep -c 'ranks 0 and 2 share a GPU without MPS' <<<"$output") == $1)) &&
        (($(grep -c MPS <<<"$output") == $1))
}

check "clients of MPS are not warned" warns 0 2
export FAKE_GPUS_NO_MPS=1
check "one rank warns" warns 1 2
check "ranks with a GPU each are not warned" warns 0 3
check "threads of one process are not warned" warns 0 2 --threads
totals
