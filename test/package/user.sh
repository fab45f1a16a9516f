# shellcheck shell=bash
# Builds and runs the project in user/, outside the checkout. Source it with a build folder as the
# argument.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checkout=${here%/test/package}
# shellcheck source=test/tool/expect.sh
source "$here/../tool/expect.sh" "$@"
export XCCL_BACKEND=host CMAKE_GENERATOR=Ninja
unset LD_LIBRARY_PATH
cp -r "$checkout/test/package/user" "$scratch"
cd "$scratch" || exit

# Runs a command with no network, where this user may make a namespace.
offline() { if unshare -rn true 2>/dev/null; then unshare -rn "$@"; else "$@"; fi; }

# builds FOLDER CMAKE_OPTION...
builds() { offline cmake -S user -B "$@" && offline cmake --build "$1" --parallel "$(nproc)"; }

# reduces PROGRAM, under the command that $xccl names.
reduces() { ends 0 '^(3 ranks, 0 wrong.?){3}$' "$xccl" run -n 3 "$1"; }

reduces_as_nccl() { ends 0 '^sums 42 and 42$' "$@"; }

# lacks PATTERN COMMAND... holds that the command succeeds and that no line of its output matches.
lacks() {
    local output
    output=$("${@:2}") && ! grep -E "$1" <<<"$output"
}

# check_programs WAY FOLDER with|without counts a test for each program of the project.
check_programs() {
    check "$1: an all-reduce from C99" reduces "$2/allreduce"
    check "$1: an all-reduce from C++17, static" reduces "$2/allreduce_static"
    check "$1: static needs no libxccl.so" lacks libxccl readelf -d "$2/allreduce_static"
    check "$1: a kernel of one's own" ends 0 "^answer 42, $3 a GPU image$" "$2/own_kernel"
    check "$1: linking xccl::nccl" cmake --build "$2" --target nccl_allreduce --parallel "$(nproc)" &&
        check "$1: an all-reduce through NCCL's API" reduces_as_nccl "$2/nccl_allreduce"
}
