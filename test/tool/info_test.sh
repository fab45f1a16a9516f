#!/usr/bin/env bash
# xccl info, and the command's own help.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"

check "help" ends 0 "run .*perf .*info " "$xccl" --help
check "version" ends 0 '^xccl [0-9]+\.[0-9]+\.[0-9]+$' "$xccl" --version
refuses "usage: xccl"
refuses "'pref' is not one of run, perf" pref
refuses "unexpected argument 'all'" info all
refuses "--json takes no value" info --json=1

check "help of info" ends 0 "usage: xccl info" "$xccl" info -h
check "the survey" ends 0 "build +cuda (yes|no).*backend +$XCCL_BACKEND.*device 0 " "$xccl" info
check "the network and why" ends 0 "network +(ib|tcp): [a-zA-Z]" "$xccl" info
check "a network that is asked for" ends 0 "network +tcp: XCCL_NET" env XCCL_NET=TCP "$xccl" info
check "a setting" ends 0 '\* XCCL_TIMEOUT +7 ' env XCCL_TIMEOUT=' "7" ' "$xccl" info
check "a bad setting" ends 1 "XCCL_TIMEOUT.*soon" env XCCL_TIMEOUT=soon "$xccl" info
check "the limits" ends 0 "memlock 32 KiB, open files 200" \
    bash -c "ulimit -l 32 -n 200 && exec \"\$0\" info" "$xccl"
check "a missing file" ends 1 "error .*no-such-file" env XCCL_TUNING="$scratch/no-such-file" "$xccl" info
check "no such interface" ends 1 "error +no network interface matches" \
    env XCCL_SOCKET_IFNAME=nonesuch "$xccl" info
check "half a launcher" ends 1 "error +XCCL_SIZE is not set" env XCCL_RANK=0 "$xccl" info
check "too many ranks" ends 1 "at most 512 ranks" env XCCL_RANK=0 XCCL_SIZE=513 "$xccl" info

hint="XCCL_TIMOUT is not a setting; did you mean XCCL_TIMEOUT\\?"
check "a misspelt setting" ends 0 "advice +$hint" env XCCL_TIMOUT=1 "$xccl" info
check "the hint from another command" ends 0 "^xccl run: $hint$" \
    env XCCL_TIMOUT=1 "$xccl" run -n 2 true
check "the hint in the log" ends 0 "warn: $hint" env XCCL_TIMOUT=1 XCCL_LOG=warn "$xccl" info

time=" +[0-9]+\.[0-9]{2} us"
check "pairs on two hosts" ends 0 "pair +0 1 +ipc$time.*pair +0 2 +tcp$time.pair +1 2 +tcp$time" \
    env XCCL_NET=tcp "$xccl" run --hosts 2,1 "$xccl" info
# on_rank_1 COMMAND prints a script for ranks, of which the second does that first.
on_rank_1() { echo "if [ \$XCCL_RANK = 1 ]; then $1; fi; exec \"\$0\" info"; }
check "a setting that differs" ends 0 'advice +rank 1: XCCL_TCP_STRIPES is "2", unlike on rank 0' \
    "$xccl" run -n 3 bash -c "$(on_rank_1 "export XCCL_TCP_STRIPES=2")" "$xccl"
check "a rank that never comes" ends 1 "error .*missing: rank 1" \
    env XCCL_TIMEOUT=2 "$xccl" run -n 2 bash -c "$(on_rank_1 exit)" "$xccl"

fake=$bin/../lib/libxccl_fake_verbs.so
if [[ -e $fake ]]; then
    check "ports" ends 0 "fake0:1: .*it is down.*fake1:1: RoCE, MTU 4096, GID 3 [^;]*; chosen" \
        env XCCL_IB_LIBRARY="$fake" "$xccl" info
    check "a GID that passes no router" ends 0 "advice +the GID of fake1:1" \
        env XCCL_IB_LIBRARY="$fake" XCCL_IB_GID_INDEX=2 "$xccl" info
    # The fake card reaches no other process, like a cable that leads nowhere.
    check "pairs that fail" ends 1 "0 1 +ipc$time.*0 2 +ib +FAILED.*1 2 +ib +FAILED.*error +rank 0" \
        env XCCL_IB_LIBRARY="$fake" XCCL_SILENCE_TIMEOUT=2 "$xccl" run --hosts 2,1 "$xccl" info
else
    skip "ports" "needs the headers of libibverbs"
fi

token_is_hidden() {
    local output
    output=$(XCCL_JOB_TOKEN=sesame "$xccl" info "$@" 2>&1) &&
        [[ $output == *XCCL_JOB_TOKEN*hidden* && $output != *sesame* ]]
}
check "the token" token_is_hidden
check "the token in JSON" token_is_hidden --json

check "text in JSON" ends 0 '"XCCL_HOST_ID":"a\\"b\\\\c\\u0009é\\ufffdd"' \
    env XCCL_HOST_ID=$'a"b\\c\t\xc3\xa9\xffd' "$xccl" info --json
json_parses() { "$xccl" info --json | jq -e '.devices[0].processors > 0 and .settings.XCCL_LOG'; }
every_pair_is_timed() {
    "$xccl" run -n 4 "$xccl" info --json |
        jq -e "(.ranks | length) == 4 and ([.pairs[] | select(.latency_us > 0)] | length) == 6"
}
if command -v jq >/dev/null; then
    check "JSON parses" json_parses
    check "every pair in JSON" every_pair_is_timed
else
    skip "JSON parses" "needs jq"
fi
totals
