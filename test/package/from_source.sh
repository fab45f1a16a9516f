#!/usr/bin/env bash
# Builds xccl inside a user's project, offline and without its optional parts: from a git URL by Clang,
# and from a folder by GCC. The argument is a finished build, whose command starts the ranks.
set -uo pipefail
# shellcheck source=test/package/user.sh
source "$(dirname "${BASH_SOURCE[0]}")/user.sh" "$@"
bare=(-DXCCL_WITH_{CUDA,IB,JSON,NUMA}"=OFF" -DXCCL_WERROR=ON)

# The working tree as it is now, committed or not.
make_repository() {
    mkdir origin &&
        git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C origin -x &&
        git -C origin init -q -b main && git -C origin add -A &&
        git -C origin -c user.name=test -c user.email=test@localhost commit -q --no-gpg-sign -m xccl
}

compile_line() { ninja -C "$1" -t commands CMakeFiles/allreduce.dir/allreduce.c.o | tail -n 1; }

# check_parent WAY FOLDER
check_parent() {
    check "$1: builds only the libraries" \
        lacks '/(bin/.|libxccl_nccl|compile_commands|CPackConfig)' find "$2" -type f
    check "$1: adds no test" ends 0 'Total Tests: 0$' ctest --test-dir "$2" -N
    check "$1: leaves the parent's flags" lacks ' -(W|O|D|std=c11|fPIC)' compile_line "$2"
    check "$1: leaves the parent's build type" grep -x CMAKE_BUILD_TYPE:STRING= "$2/CMakeCache.txt"
    check "$1: installs nothing" lacks Installing cmake --install "$2" --prefix unwanted
}

check_what_was_left_out() {
    check "no CUDA" ends 1 'built without the CUDA Toolkit' env XCCL_BACKEND=cuda found/allreduce
    check "no InfiniBand" ends 1 'no InfiniBand support; install' \
        env XCCL_NET=ib "$xccl" run -n 2 --hosts 2 found/allreduce
    check "no JSON" ends 1 'cannot read plans: install jansson' \
        "$xccl" plan check "$checkout/examples/plans/allreduce_direct.json"
    check "COMPONENTS cuda" ends 1 'built without cuda.*-DXCCL_WITH_CUDA=ON' \
        cmake found -DXCCL_NEEDED=cuda
}

installs_and_moves() {
    builds fetched -DXCCL_INSTALL=ON && cmake --install fetched --prefix first &&
        mv first "moved prefix" && rm -r fetched
}

check "a repository" make_repository

if CC=gcc CXX=g++ check add_subdirectory builds added -DXCCL_FOLDER="$scratch/origin" "${bare[@]}"; then
    check_parent add_subdirectory added
    check_programs add_subdirectory added without
fi

if CC=clang CXX=clang++ check FetchContent builds fetched -DXCCL_URL="file://$scratch/origin" \
    "${bare[@]}"; then
    check_parent FetchContent fetched
    check_programs FetchContent fetched without
    xccl="$scratch/moved prefix/bin/xccl"
    check "installing with the parent" installs_and_moves &&
        check find_package builds found -DCMAKE_PREFIX_PATH="$scratch/moved prefix" &&
        check_programs find_package found without &&
        check_what_was_left_out
fi
totals
