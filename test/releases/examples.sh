#!/usr/bin/env bash
# The examples of each earlier release compile against an installation of this build, and pass that
# release's own test of them. The argument is a finished build folder.
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tool/expect.sh" "$@"
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
declare -A commits=([0.1.0]=1d7dff3)
prefix=$scratch/prefix

# builds COMMIT FOLDER
builds() {
    mkdir "$2" && git archive "$1" | tar -x -C "$2" &&
        cmake -S "$2/examples" -B "$2/build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
            -DCMAKE_C_FLAGS="-O1 -Wall -Werror" &&
        cmake --build "$2/build" --parallel "$(nproc)" && ln -s "$prefix/bin/xccl" "$2/build/bin"
}

# refuses_its_headers FOLDER links a kernel, compiled with that release's headers, to this library.
refuses_its_headers() {
    cc -I"$1/include" -I"$1/device_headers" test/releases/load_kernel.c -L"$bin/../lib" -lxccl -lm \
        -Wl,-rpath,"$bin/../lib" -o "$1/load_kernel" &&
        ends 1 "was compiled with other headers" "$1/load_kernel"
}

has_another_soname() {
    local old
    old=$(git grep -hoE 'SOVERSION [0-9]+' "$1" -- CMakeLists.txt cmake) &&
        [[ ! -e $prefix/lib/libxccl.so.${old#* } ]]
}

if check installing cmake --install "$bin/.." --prefix "$prefix"; then
    for release in "${!commits[@]}"; do
        commit=${commits[$release]} folder=$scratch/$release
        if ! git cat-file -e "$commit" 2>/dev/null; then
            skip "the examples of $release" "needs the git history"
        elif check "the examples of $release compile" builds "$commit" "$folder"; then
            tally "the examples of $release" bash "$folder/test/tool/example_test.sh" "$folder/build"
            check "a kernel with the headers of $release is refused" refuses_its_headers "$folder"
            check "the soname is not that of $release" has_another_soname "$commit"
        fi
    done
fi
totals
