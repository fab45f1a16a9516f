#!/usr/bin/env bash
# XCCL_TRACE and xccl trace.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"

# traces FOLDER PATTERN ARGUMENT... runs a job under xccl run, and holds its summary to the pattern.
traces() {
    XCCL_TRACE=$scratch/$1 timeout 300 "$xccl" run "${@:3}" && ends 0 "$2" "$xccl" trace "$scratch/$1"
}
holds() { jq -e ".traceEvents | map(select(.ph == \"X\")) | $2" "$scratch/$1/trace.json"; }
job=$bin/xccl_late_rank

check "the late rank is named" traces "new/a b" "4 of 4 ranks.*rank 2 was waited for longest" -n 4 "$job" 2
check "across hosts" traces hosts "rank 1 was waited for longest" -n 2 --hosts 2 "$job" 1
check "without clean-up" traces exit "2 of 2 ranks.*rank 0 was waited" -n 2 "$job" 0 exit
XCCL_TRACE_EVENTS=3 check "a full buffer" traces full " [0-9]+ events were dropped" -n 2 "$job" -1

# Runs a command for which the folder "disk" has no room left.
# shellcheck disable=SC2016
on_full_disk=(unshare -rm bash -c
    'mount -t tmpfs -o size=4k none "$0" && head -c 4096 /dev/zero >"$0/filler" && exec "$@"'
    "$scratch/disk")
mkdir "$scratch/disk"
if "${on_full_disk[@]}" true 2>/dev/null; then
    for ending in "" exit; do
        check "a full disk${ending:+, at exit}" \
            ends 0 "cannot write the trace [^ ]*/disk/[0-9a-f]+-1.xccltrace: No space left" \
            "${on_full_disk[@]}" env -u XCCL_LOG XCCL_TRACE="$scratch/disk" "$xccl" run -n 2 "$job" -1 $ending
    done
    check "a timeline on a full disk" ends 1 "cannot write .*out.json: No space left" \
        "${on_full_disk[@]}" "$xccl" trace "$scratch/exit" -o "$scratch/disk/out.json"
else
    skip "a full disk" "needs user and mount namespaces"
fi

profiler=$bin/../lib/libxccl_test_profiler.so
if [[ -e $profiler ]]; then
    NVTX_INJECTION64_PATH=$profiler check "calls are NVTX ranges" ends 0 "push allreduce.pop" "$job" -1
else
    skip "calls are NVTX ranges" "needs a build with the CUDA Toolkit"
fi

if command -v jq >/dev/null; then
    check "calls on both sides" holds "new/a b" 'map(select(.name == "allreduce")) | length == 32'
    check "a kernel's own spans" holds "new/a b" \
        'map(select(.name == "a \"span\" of\\mine" and .args.value == 7)) | length == 8'
    # No rank can finish a call before the late one has begun it. The margin is for reading clocks.
    check "one clock" holds hosts 'map(select(.name == "allreduce" and .args.value == 2 and
        .tid == 131072)) | length == 2 and (map(.ts + .dur) | min) > (map(.ts) | max) - 50000'
    check "proxy requests" holds hosts 'any(.name | startswith("put"))'
    plan=$(dirname "${BASH_SOURCE[0]}")/../../examples/plans/allreduce_direct.json
    if [[ $("$xccl" plan show "$plan" 2>&1) == *jansson* ]]; then
        skip "a plan's operations" "needs jansson"
    else
        check "a plan" traces plan "2 of 2 ranks" -n 2 "$xccl" plan run "$plan" --sizes 1K -n 1 -w 1
        check "a plan's operations, on both ranks" holds plan \
            'map(select(.name == "rres" and .args.value == 3).pid) | unique | length == 2'
    fi
else
    skip "the timeline" "needs jq"
fi

# little BYTES NUMBER...
little() {
    local number place
    for number in "${@:2}"; do
        for ((place = 0; place < $1; place++)); do
            printf '%b' "\\x$(printf %02x $((number >> 8 * place & 255)))"
        done
    done
}
# Version 1, byte by byte: rank 1 of 2 has waited 3 ms for rank 0.
mkdir "$scratch/stored"
{
    printf 'xccltrc\0' && little 4 1 1 2 0 && little 8 77 1 0
    little 8 1000000 4000000 0 && little 4 0 && little 2 4 0 && little 8 0 0 0 0
} >"$scratch/stored/old.xccltrace"
check "a trace of 0.1.0" ends 0 "rank 0 was waited for longest.* 3\.0+ ms" "$xccl" trace "$scratch/stored"

# one_event FOLDER RANK FROM_MS TO_MS KIND PEER writes the trace of one of 4 ranks.
one_event() {
    mkdir -p "$scratch/$1"
    {
        printf 'xccltrc\0' && little 4 1 "$2" 4 0 && little 8 77 1 0
        little 8 $(($3 * 1000000)) $(($4 * 1000000)) 0 && little 4 "$6" && little 2 "$5" 0
        little 8 0 0 0 0
    } >"$scratch/$1/$2.xccltrace"
}
# Rank 3 comes at 50 ms. Around a ring, each rank waits a little longer than the one before it.
one_event ring 3 50 51 3 -1
one_event packets 3 50 51 3 -1
for rank in 0 1 2; do
    one_event ring $rank 10 $((52 + rank)) 4 $(((rank + 3) % 4))
    one_event packets $rank 10 $((52 + rank)) 4 -1
done
for folder in ring packets; do
    check "the late rank is found: $folder" \
        ends 0 "rank 3 was waited for longest: 129\.0+ ms" "$xccl" trace "$scratch/$folder"
done

files=("$scratch"/full/*.xccltrace)
mkdir "$scratch/bad"
damaged() { ends 1 "$1" "$xccl" trace "$scratch/bad"; }
check "an empty folder" damaged "holds no .xccltrace file"
cp "${files[0]}" "$scratch/bad/one.xccltrace"
check "a missing rank" ends 0 "from 1 of 2 ranks" "$xccl" trace "$scratch/bad" -o "$scratch/out.json"
mkdir "$scratch/upper" && cp "${files[0]}" "$scratch/upper/ONE.XCCLTRACE"
check "a name in capitals" ends 0 "from 1 of 2 ranks" "$xccl" trace "$scratch/upper"
cp "${files[0]}" "$scratch/bad/two.xccltrace"
check "a rank twice" damaged "two files hold rank 0"
head -c 100 "${files[1]}" >"$scratch/bad/two.xccltrace"
check "a file cut short" damaged "two.xccltrace is cut short"
{ cat "${files[1]}" && printf '\r'; } >"$scratch/bad/two.xccltrace"
check "a file that has grown" damaged "two.xccltrace is longer than its events"
{ head -c 8 "${files[1]}" && printf '\011' && tail -c +10 "${files[1]}"; } >"$scratch/bad/two.xccltrace"
check "a later version" damaged "format version 9"
echo "some text" >"$scratch/bad/two.xccltrace"
check "another file" damaged "not a trace"
check "a folder that is a file" ends 1 "XCCL_TRACE: .*not a folder" env XCCL_TRACE="${files[0]}" "$job"
# shellcheck disable=SC2016
check "one rank alone traces" ends 1 "set on rank 1 and not on rank 0" "$xccl" run -n 2 \
    bash -c '((XCCL_RANK)) && export XCCL_TRACE=$1; exec "$0"' "$job" "$scratch/one"
refuses "name the folder" trace
totals
