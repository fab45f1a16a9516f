#!/usr/bin/env bash
# No folder includes one below it in the table of docs/architecture.md.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
checkout=$PWD

in_order() {
    find include device_headers src python_free_tools examples \
        \( -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp' \) \
        -exec awk -f "$checkout/test/layers/includes.awk" "$checkout/docs/architecture.md" {} +
}

# caught FILE INCLUDE COMPLAINT, in a small tree that has only this line.
caught() (
    cd "$(mktemp -d)" || exit
    trap 'rm -r "$PWD"' EXIT
    mkdir -p include/xccl device_headers/xccl/device src/{core,comm} python_free_tools examples "${1%/*}"
    touch src/comm/watch.h src/core/comm.h device_headers/xccl/device/all.h
    echo "#include $2" >"$1"
    ! output=$(in_order) && grep -F "$3" <<<"$output"
)

check "the tree" in_order
check "a lower layer" caught src/core/a.c '"comm/watch.h"' "not above it"
check "a relative path" caught src/runtime/cuda/a.c '"../../core/comm.h"' "not above it"
check "a test's header" caught src/core/a.c '"../../test/suite.h"' "not above it"
check "a device header" caught include/xccl/a.h '<xccl/device/all.h>' "not above it"
check "a private header" caught src/plan/a.c '"../core/comm.h"' "held to the public headers"
check "a new folder" caught src/new/a.c '<stdio.h>' "not in the table"
totals
