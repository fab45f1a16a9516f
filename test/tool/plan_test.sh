#!/usr/bin/env bash
# xccl plan, on the project's plans and on MSCCL++'s, if XCCL_TEST_PLANS or ../shared/plans has them.
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"
root=$(dirname "${BASH_SOURCE[0]}")/../..
own=$root/examples/plans
direct=$own/allreduce_direct.json
outside=${XCCL_TEST_PLANS:-$root/../shared/plans}
brief=(-n 1 -w 1 -c 2)

if [[ $("$xccl" plan show "$direct" 2>&1) == *jansson* ]]; then
    skip "xccl plan" "needs jansson"
    totals
    exit
fi

for plan in "$own"/*.json; do
    check "proves ${plan##*/}" ends 0 'It computes all' "$xccl" plan check "$plan"
    check "runs ${plan##*/}" ends 0 'every result was checked' \
        "$xccl" plan run "$plan" -b 1K -e 1M -f 32 -d bf16,int8 "${brief[@]}"
done
check "shows a plan" ends 0 '3  rres +input\[0\] \+ input\[0\]@1 -> input\[0\], input\[0\]@1' \
    "$xccl" plan show "$direct"
check "prints perf's JSON" ends 0 '^\{"collective":"allgather","ranks":2,.*"tcp".*"wrong":0' \
    env XCCL_NET=tcp "$xccl" plan run "$own/allgather_port.json" --hosts 2 --sizes 1M --json "${brief[@]}"
check "names the rule for sizes" ends 1 'multiple of 32' "$xccl" plan run "$direct" --sizes 100
check "names a missing file" ends 1 'absent.json: No such file' "$xccl" plan check "$scratch/absent.json"
check "names an empty file" ends 1 'the text is empty' "$xccl" plan check /dev/null
refuses 'check, run or show' plan
refuses 'file' plan check

mkdir "$scratch/wrong"
sed 's/"wait"/"nop"/' "$direct" >"$scratch/wrong/racy.json"
sed 's/"rres"/"rres", "tbg_info": {"tb_id": 0, "tbg_size": 2}/' "$direct" >"$scratch/half.json"
check "finds a race" ends 1 'race: rank 0, block 0, operation 3' "$xccl" plan check "$scratch/wrong/racy.json"
check "a racy plan does not run" ends 1 'at 1024 bytes: race: rank 0, block 0, operation 3' \
    "$xccl" plan run "$scratch/wrong/racy.json" --sizes 1K
check "wrong sums do not run" ends 1 'wrong result: output chunk 0' "$xccl" plan run "$scratch/half.json" --sizes 1K

check "a folder takes over" ends 0 'allreduce_direct.*allgather_port.*every result was checked' \
    env XCCL_PLANS="$own" "$xccl" perf allreduce,allgather --sizes 4K "${brief[@]}"
# Each rank has a communicator of xccl and one of the NCCL library, and a trace for each.
runs_through_nccl() {
    ends 0 '"wrong":0' env XCCL_PLANS="$own" XCCL_TRACE="$scratch/trace" "$xccl" perf allreduce \
        --sizes 4K --against "$bin/../lib/libxccl_nccl.so" --json "${brief[@]}" &&
        (($(grep -l rres "$scratch"/trace/*.xccltrace | wc -l) == 4))
}
check "a folder takes over NCCL's calls" runs_through_nccl
check "a folder for other ranks is passed over" ends 0 'every result was checked' \
    env XCCL_PLANS="$own" "$xccl" perf allreduce --ranks 3 --sizes 4K "${brief[@]}"
named=(env XCCL_PLANS="$(dirname "${BASH_SOURCE[0]}")/../../examples/plans" XCCL_ALGORITHM=allreduce_direct)
check "XCCL_ALGORITHM may name a plan for another number of ranks" \
    ends 0 'every result was checked' "${named[@]}" "$xccl" perf allreduce --ranks 3 --sizes 4K "${brief[@]}"
check "XCCL_DETERMINISTIC overrules a plan that XCCL_ALGORITHM names" \
    ends 0 'every result was checked' "${named[@]}" XCCL_DETERMINISTIC=1 "$xccl" perf allreduce --sizes 4K "${brief[@]}"
check "a wrong plan in a folder is an error" ends 1 'racy.json.*race' \
    env XCCL_PLANS="$scratch/wrong" "$xccl" perf allreduce --sizes 4K
# shellcheck disable=SC2016
check "ranks with different folders" ends 1 'different plans' "$xccl" run -n 2 \
    bash -c '((XCCL_RANK)) && export XCCL_PLANS=$1; exec "$0" perf allreduce' "$xccl" "$own"

if [[ -d $outside ]]; then
    for plan in "$outside"/*.json; do
        check "proves ${plan##*/}" ends 0 'It computes' "$xccl" plan check "$plan"
        [[ ${XCCL_TEST_LONG-} == 1 || $plan == *_[24].json ]] || continue
        check "runs ${plan##*/}" ends 0 'every result was checked' \
            "$xccl" plan run "$plan" -b 1K -e 4M -f 64 "${brief[@]}"
    done
    check "finds where scratch wraps" ends 1 'race: rank ., block 0' \
        "$xccl" plan check "$outside/allreduce_switch_sem_pipe_2.json" -b 128M
else
    skip "MSCCL++'s plans" "XCCL_TEST_PLANS names no folder of them"
fi
totals
