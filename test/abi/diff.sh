#!/usr/bin/env bash
# The headers keep the ABI that libxccl.abi records. They may add functions, types and constants, and
# fields at the end of a struct that has a struct_size or says that it may gain fields.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
source test/abi/describe.sh
here=$PWD/test/abi
scratch=$(mktemp -d) || exit
trap 'rm -r "$scratch"' EXIT

growing_structs() {
    awk '/^$/ { said = 0 } /gain fields/ { said = 1 } /^typedef struct .*\{/ { name = $3 }
         /^ +size_t struct_size;/ || said && /^typedef struct .*\{/ { print name }' include/xccl/*.h
}

# Returns 1 for a broken ABI, and 2 if it cannot tell. A new type alone makes abidiff return 4.
keeps_abi() {
    local report
    describe_abi "$scratch" &&
        awk -F"'" -v growing="$(growing_structs)" -f "$here/without_growth.awk" \
            "$here/libxccl.abi" "$scratch/libxccl.abi" >"$scratch/cut.abi" || return 2
    report=$(abidiff --non-reachable-types --no-added-syms "$here/libxccl.abi" "$scratch/cut.abi")
    (($? & 3)) && return 2
    echo "$report"
    ! grep -Eiq 'summary:.* [1-9][0-9]* (removed|changed)' <<<"$report"
}

# after HEADER SED_SCRIPT STATUS holds keeps_abi to that status on an edited copy of the headers.
after() (
    copy=$(mktemp -d -p "$scratch") && cp -r --parents include src/exports.map "$copy" &&
        sed -Ei "$2" "$copy/include/xccl/$1" && ! cmp -s {,"$copy"/}include/xccl/"$1" &&
        cd "$copy" || exit
    keeps_abi
    (($? == $3))
)

if ! command -v abidiff >/dev/null; then
    skip "the ABI" "needs abigail-tools"
elif check "the ABI" keeps_abi; then
    append='s/^\} xccl_launch_config/uint64_t more; &/'
    check "allows a function, a type and a constant" after kernel.h \
        's/^#endif/enum { XCCL_NEW }; struct xccl_new { int a; }; XCCL_API int xccl_new(void);\n&/' 0
    check "allows a config to grow" after kernel.h "$append" 0
    check "allows the context to grow" after handles.h 's/^\} xccl_context/int more; &/' 0
    check "sees a field change as well" after kernel.h "$append; s/uint32_t blocks;/int16_t blocks;/" 1
    check "sees a handle grow" after handles.h 's/^\} xccl_semaphore_handle/int more; &/' 1
    check "sees a constant change" after types.h 's/MAX_HOSTS = 64/MAX_HOSTS = 63/' 1
    check "sees a status change" after types.h 's/TIMED_OUT = 8/TIMED_OUT = 80/' 1
    check "sees a parameter change" after version.h 's/xccl_version\(void/xccl_version(int a/' 1
    check "sees a function go" after version.h '/xccl_version\(/d' 1
fi
totals
