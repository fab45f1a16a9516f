#!/usr/bin/env bash
# Packs a finished build, unpacks the packages under other prefixes, and uses them as a user would.
set -uo pipefail
# shellcheck source=test/package/user.sh
source "$(dirname "${BASH_SOURCE[0]}")/user.sh" "$@"
build=${bin%/bin}
strict=(-Wall -Wextra -Wpedantic -Werror)

# by_pkg_config PROGRAM PKG_CONFIG_ARGUMENTS COMPILER_COMMAND... The flags are quoted for a shell.
by_pkg_config() {
    local words flags
    # shellcheck disable=SC2086
    words=$(pkg-config --cflags --libs $2) && eval "flags=($words)" &&
        "${@:3}" "${strict[@]}" -o "$1" "${flags[@]}"
}

has_all_headers() {
    diff <(find "$checkout"/{include,device_headers} "$build/generated" -name '*.h' -printf '%P\n' | sort) \
        <(find "$prefix/include" -type f -printf '%P\n' | sort)
}

names_no_path() { ! grep -rIlF -e "$checkout" -e "$build" -e /usr/local/lib "$prefix"; }

check_contents() {
    check "every header" has_all_headers
    check "the licence" cmp "$checkout/LICENSE" "$prefix/share/doc/xccl/copyright"
    check "no path of this machine" names_no_path
    check "the command finds the library beside it" ends 0 "libxccl.so.[0-9]+ => $prefix/" ldd "$xccl"
    check "no NCCL is shadowed" lacks '^(libnccl|nccl\.h)' ls "$prefix/lib" "$prefix/include"
}

check_pkg_config() {
    local -x PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    local source=user/allreduce.c rpath=-Wl,-rpath,$prefix/lib
    check "pkg-config: C99" by_pkg_config c99 xccl cc -std=c99 $source "$rpath" &&
        check "pkg-config: an all-reduce from C99" reduces ./c99
    check "pkg-config: C++17" by_pkg_config c++17 xccl clang++ -std=c++17 -x c++ $source "$rpath" &&
        check "pkg-config: an all-reduce from C++17" reduces ./c++17
    check "pkg-config: static" by_pkg_config static "--static xccl" cc -static $source &&
        check "pkg-config: an all-reduce, static" reduces ./static
    check "pkg-config: NCCL" by_pkg_config nccl xccl-nccl cc user/nccl_allreduce.c "$rpath" &&
        check "pkg-config: an all-reduce through NCCL's API" reduces_as_nccl ./nccl
}

check_drop_in() {
    local folder=$prefix/lib/xccl/nccl
    check "linking -lnccl" cc -I"$prefix/include/xccl/nccl" user/nccl_allreduce.c -L"$folder" -lnccl \
        -o drop_in &&
        check "libnccl.so.2" reduces_as_nccl env LD_LIBRARY_PATH="$folder" ./drop_in
}

builds_examples() {
    cmake -S examples -B examples/build -DCMAKE_PREFIX_PATH="$prefix" -DXCCL_WITH_CUDA=OFF &&
        cmake --build examples/build --parallel "$(nproc)"
}

if check cpack cpack --config "$build/CPackConfig.cmake" -G 'TGZ;DEB' -B packages; then
    prefix="$scratch/moved prefix" xccl="$scratch/moved prefix/bin/xccl"
    tar -xf packages/xccl-*.tar.gz && mv xccl-*/ "$prefix"
    check_contents
    check_pkg_config
    check_drop_in

    prefix=$scratch/deb/usr xccl=$scratch/deb/usr/bin/xccl image=without
    grep -q 'XCCL_HAVE_CUDA ON' "$scratch/moved prefix/lib/cmake/xccl/xccl-config.cmake" && image=with
    check "the .deb needs only the C library" \
        ends 0 '^libc6 \([^,]*\)$' dpkg-deb --field packages/xccl_*.deb Depends
    dpkg-deb --extract packages/xccl_*.deb deb
    check_contents
    check find_package builds found -DCMAKE_PREFIX_PATH="$prefix" &&
        check_programs find_package found $image
    cp -r "$checkout/examples" .
    check "the examples, on what is installed" builds_examples &&
        check "the all-reduce example" ends 0 '' "$xccl" run -n 3 examples/build/bin/example_allreduce
fi
totals
