#!/usr/bin/env bash
# Each public header compiles alone: the host's as C99 and C++17, the device's as C11 and C++17.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh

# compiles COMPILER LANGUAGE STANDARD HEADER INCLUDE_OPTION...
compiles() {
    printf '#include <%s>\n#include <%s>\nextern int not_empty;\n' "$4" "$4" |
        "$1" -x "$2" -std="$3" -Wall -Wextra -Wpedantic -Wconversion -Werror -fsyntax-only "${@:5}" -
}

# check_headers FOLDER C_STANDARD INCLUDE_OPTION...
check_headers() {
    local header
    for header in $(cd "$1" && find xccl -name '*.h' -not -path '*/target/*' | sort); do
        check "$header as $2" compiles "${CC:-cc}" c "$2" "$header" "${@:3}"
        if command -v "${CXX:-c++}" >/dev/null; then
            check "$header as c++17" compiles "${CXX:-c++}" c++ c++17 "$header" "${@:3}"
        else
            skip "$header as c++17" "needs a C++ compiler"
        fi
    done
}

# What is built on the public API must not lean on what a release may take away.
calls_no_helper() {
    local helpers
    helpers=$(grep -rhoP '^XCCL_(OUTLINE_)?HELPER [^(]*\b\K\w+(?=\()' device_headers) &&
        ! grep -rnwF "$helpers" src/collectives src/plan python_free_tools examples
}

# GCC's defaults assume strict aliasing, and fuse multiplies with adds where the CPU can.
is_right_with_plain_flags() (
    program=$(mktemp) && trap 'rm "$program"' EXIT &&
        "${CC:-cc}" -O2 -march=native -Iinclude -Idevice_headers test/shell/plain_flags.c -o "$program" &&
        "$program"
)

check "device functions need no special flags" is_right_with_plain_flags
check "only the device headers call their helpers" calls_no_helper
check_headers include c99 -Iinclude
check_headers device_headers c11 -Iinclude -Idevice_headers
totals
