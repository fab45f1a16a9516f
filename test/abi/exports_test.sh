#!/usr/bin/env bash
# The libraries export what the headers declare and nothing else.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
libraries=$bin/../lib
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

declared() {
    printf '#include <%s>\n' "$PWD"/include/xccl/*.h | cc -std=c11 -E -P -Iinclude - | tr -s '\n ' ' ' |
        grep -Eo 'visibility\("default"\)\)\) [^;(]*' | sed 's/.*[ *]//' | sort
}

exported() {
    nm -D --defined-only "$libraries/libxccl.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

exports_what_is_declared() {
    [[ $(declared) ]] && diff --label declared --label exported -U0 <(declared) <(exported)
}

# NVTX has no library: its header defines weak names, which merge with those of a program that uses it.
all_prefixed() {
    nm -g --defined-only "$libraries/libxccl.a" |
        grep -Ev ' [VW] (nvtx\w+_v3|InitializeInjectionNvtx2_fnptr)$' |
        awk 'NF == 3 { seen = 1 } NF == 3 && $3 !~ /^xccl_/ { print; bad = 1 } END { exit bad || !seen }'
}

check "libxccl.so exports the headers' functions" exports_what_is_declared
check "libxccl.a defines only xccl_ names" all_prefixed
totals
