#!/usr/bin/env bash
# The libraries export what the headers declare and nothing else, and every compiler lays the handles
# out as recorded. After adding to the API, run scripts/record-abi.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
libraries=$bin/../lib
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/abi/describe.sh
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

# same COMMAND COMMAND compares the lines that they print, in any order.
same() {
    local first
    first=$("$1" | sort) && [[ $first ]] || return
    diff --label "$1" --label "$2" -U0 <(echo "$first") <("$2" | sort) ||
        { echo "If the headers are right, run scripts/record-abi and build again." && return 1; }
}

version_script() { listed_functions | sed 's/@.*//'; }
exports() { nm -D --defined-only "$libraries/libxccl.so" | awk '$2 != "A" { print $3 }'; }
asserted_structs() { sed -En 's/^SIZE\((\w+),.*/\1/p' test/abi/layouts.c; }

# NVTX has no library: its header defines weak names, which merge with those of a program that uses it.
all_prefixed() {
    nm -g --defined-only "$libraries/libxccl.a" |
        grep -Ev ' [VW] (nvtx\w+_v3|InitializeInjectionNvtx2_fnptr)$' |
        awk 'NF == 3 { seen = 1 } NF == 3 && $3 !~ /^xccl_/ { print; bad = 1 } END { exit bad || !seen }'
}

check "the version script lists the headers' functions" same declared_functions version_script
check "libxccl.so exports that list" same listed_functions exports
check "libxccl.a defines only xccl_ names" all_prefixed
check "every handle's layout is asserted" same handle_structs asserted_structs
check "the layouts in C" "${CC:-cc}" -std=c11 -Iinclude -fsyntax-only test/abi/layouts.c
if command -v nvcc >/dev/null; then
    check "the layouts on a GPU" nvcc -x cu -ptx -Iinclude -o "$scratch/ptx" test/abi/layouts.c
else
    skip "the layouts on a GPU" "needs nvcc"
fi
totals
