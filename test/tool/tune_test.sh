#!/usr/bin/env bash
# xccl tune, and what XCCL_TUNING makes of a file.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"
file=$scratch/tuning.json
perf=("$xccl" perf allreduce --sizes 64 -n 1 -w 0 --place out)
quick=(-b 1K -e 4K -f 4 -n 1)

check "a table for each job" ends 0 "allreduce, ranks 1.*alltoall in windows, ranks 2.*4096.*wrote" \
    env XCCL_HOST_TEAM=2x1 XCCL_TUNING="$file" XCCL_PLANS="$scratch/none" \
    "$xccl" tune "$file" --ranks 1,2 "${quick[@]}"
check "the rules reach the last size" prints 8 grep -c '"max_bytes":4096,' "$file"
check "a folder that is not there" ends 1 "^xccl tune: cannot write" "$xccl" tune "$scratch/no/file"
failure_keeps_the_file() {
    cp "$file" "$scratch/before" &&
        ends 1 "rounds down to 0" "$xccl" tune "$file" --ranks 1,2 -e 4 -n 1 --collectives alltoall &&
        cmp "$file" "$scratch/before"
}
check "a later job that fails keeps the old file" failure_keeps_the_file
# A write that fails half-way must find the old file untouched.
# shellcheck disable=SC2094
replaces_whole() {
    chmod 640 "$file" && cp "$file" "$scratch/before" || return
    { ends 0 wrote "$xccl" tune "$file" --ranks 1,2 -e 1K -n 1 -R 0 && cmp - "$scratch/before"; } <"$file" &&
        prints 640 stat -c %a "$file"
}
check "a new file takes the old one's place" replaces_whole
# tried SETTING ALGORITHM prints 1 if tuning made a call by that algorithm, else 0.
tried() {
    XCCL_SWITCH_SUMS=$1 XCCL_LOG=debug "$xccl" tune "$scratch/windows.json" --ranks 2 -R 2 -e 1K -n 1 \
        --collectives allreduce >"$scratch/log" 2>&1 || return
    grep -q "by $2" "$scratch/log" && echo 1 || echo 0
}
check "the switch is not tried unasked" prints 0 tried 0 switch
check "the switch is tried on request" prints 1 tried 1 switch
refuses "name a file" tune --ranks 2
refuses "barrier has only one algorithm" tune "$file" --collectives barrier

if [[ $(XCCL_TUNING=$file "${perf[@]}" 2>&1) == *jansson* ]]; then
    skip "tuning files" "need jansson"
    totals
    exit
fi
check "what it wrote is loaded" ends 0 'using tables\[1\].*OK' \
    env XCCL_LOG=info XCCL_TUNING="$file" "${perf[@]}"

# loads STATUS PATTERN MACHINE RULE [VERSION]
loads() {
    printf '{"version": %s,\n"tables": [{"machine": {%s}, "rules": [{%s}]}]}' \
        "${5:-1}" "$3" "$4" >"$file"
    ends "$1" "$2" env XCCL_LOG=warn XCCL_TUNING="$file" "${perf[@]}"
}
rule='"collective": "AllReduce", "algorithm": " two_shot "'
check "another machine" loads 0 "passed over.*ranks 2.*one_shot" '"ranks": 3' "$rule"
check "another device" loads 0 "passed over.*one_shot" '"device": "abacus"' "$rule"
check "another version" loads 1 "version: .*only version 1" "" "$rule" 2
check "bad syntax" loads 1 "tuning.json: line 2, column [0-9]+" "" "$rule,"
check "a mistyped key" loads 1 'tables\[0\].rules\[0\]: the key "block"' "" "$rule, \"block\": 1"
check "a bad number" loads 1 'rules\[0\].blocks: is -1' '"ranks": 3' "$rule, \"blocks\": -1"
check "a rule is used" loads 0 "two_shot.*OK" '"ranks": 2' "$rule, \"blocks\": 9999"
# shellcheck disable=SC2016
check "only one rank has the file" ends 1 "XCCL_TUNING: ranks 0 and 1 have different" \
    "$xccl" run -n 2 bash -c '((XCCL_RANK)) && export XCCL_TUNING=$0; exec "$@"' "$file" "${perf[@]}"
check "no file" ends 1 "XCCL_TUNING: .*No such file" env XCCL_TUNING="$scratch/none" "${perf[@]}"
totals
