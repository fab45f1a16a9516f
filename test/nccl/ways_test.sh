#!/usr/bin/env bash
# Each way of docs/nccl.md makes xccl run, in mock programs that would otherwise find a mock NCCL.
set -uo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/tool/expect.sh
source "$here/../tool/expect.sh" "$@"
lib=$(cd "$bin/../lib" && pwd)
drop_in=$lib/nccl/libnccl.so.2
wheel=$scratch/nvidia/nccl/lib
export XCCL_BACKEND=host NCCL_DEBUG=VERSION
unset XCCL_LOG LD_PRELOAD LD_LIBRARY_PATH
cd "$scratch" || exit

compile() { "${CC:-cc}" -I"$here/../../include/xccl/nccl" "$@"; }
link_mock() { compile "$2" -o "$1" "${@:3}" -ldl; }

build_mocks() {
    local rpath=-Wl,--disable-new-dtags,-rpath,$wheel runpath=-Wl,--enable-new-dtags,-rpath,$wheel
    mkdir -p "$wheel" &&
        compile -shared -fPIC "$here/mock_nccl.c" -Wl,-soname,libnccl.so.2 -o "$wheel/libnccl.so.2" &&
        ln -s libnccl.so.2 "$wheel/libnccl.so" &&
        compile -c -fPIC -DLINKED "$here/mock_framework.c" -o linked.o &&
        link_mock opener "$here/mock_framework.c" "$rpath" &&
        link_mock with_rpath linked.o -L"$wheel" -lnccl "$rpath" &&
        link_mock with_runpath linked.o -L"$wheel" -lnccl "$runpath" &&
        link_mock libtorch.so linked.o -shared -Wl,-Bsymbolic -L"$wheel" -lnccl "$rpath" &&
        link_mock with_xccl linked.o -L"$lib" -lxccl_nccl -Wl,-rpath,"$lib" "$rpath"
}

# runs_on LIBRARY [VARIABLE=VALUE...] COMMAND... holds the command to naming that library alone.
runs_on() {
    local output named=""
    output=$(timeout 120 env "${@:2}" 2>&1) || named=failure
    [[ $output == *"NCCL version mock"* ]] && named+=NCCL
    [[ $output == *"stands in for NCCL"* ]] && named+=xccl
    echo "wanted $1, got $named: $output"
    [[ $named == "$1" ]]
}

# check_frameworks WAY LIBRARY [VARIABLE=VALUE...]
check_frameworks() {
    local way=$1 run=(runs_on "${@:2}")
    check "$way: linked with an RPATH" "${run[@]}" ./with_rpath linked
    check "$way: linked with a RUNPATH" "${run[@]}" ./with_runpath linked
    check "$way: linked, and opened by name" "${run[@]}" ./with_rpath linked call:libnccl.so.2
    check "$way: opened by name" "${run[@]}" ./opener call:libnccl.so.2
    check "$way: as in JAX" "${run[@]}" ./opener "load:$wheel/libnccl.so.2" call:libnccl.so.2
    check "$way: as in PyTorch" "${run[@]}" ./opener "load:$wheel/libnccl.so.2" main:./libtorch.so
    check "$way: as in vLLM" "${run[@]}" ./opener main:./libtorch.so call:libnccl.so.2
}

check_other_name() {
    check_frameworks "libxccl_nccl.so preloaded" xccl LD_PRELOAD="$lib/libxccl_nccl.so"
    check "given the path, and preloaded" runs_on xccl LD_PRELOAD="$lib/libxccl_nccl.so" \
        ./opener main:./libtorch.so "call:$drop_in" "call:$lib/libxccl_nccl.so"
    check "linked to xccl" runs_on xccl ./with_xccl linked main:./libtorch.so call:libnccl.so.2
}

check_ways() {
    check_frameworks "left alone" NCCL
    check_frameworks "preloaded" xccl LD_PRELOAD="$drop_in"
    mkdir copy && cp "$drop_in" "$lib/libxccl_nccl.so" copy
    check_frameworks "a copy preloaded" xccl LD_PRELOAD="$scratch/copy/libnccl.so.2"

    for file in "$drop_in" "$lib/libxccl_nccl.so" "$scratch/copy/libxccl_nccl.so"; do
        check "given the path of $file" runs_on xccl ./opener "load:$wheel/libnccl.so.2" "call:$file"
    done
    if printf '%s\n' "glibc 2.32" "$(getconf GNU_LIBC_VERSION)" | sort -CV; then
        check_other_name
    else
        skip "libxccl_nccl.so loads libnccl.so.2" "needs glibc 2.32"
    fi

    cp "$drop_in" "$wheel/libnccl.so.2"
    check_frameworks "the file replaced" xccl
    check "the file replaced: opened by its path" runs_on xccl ./opener "call:$wheel/libnccl.so.2"
}

if ! command -v "${CC:-cc}" >/dev/null; then
    skip "the ways to stand in for NCCL" "needs a C compiler"
elif check "the mock programs build" build_mocks; then
    check_ways
fi
totals
