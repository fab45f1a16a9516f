#!/usr/bin/env bash
# Builds the library and its tests for aarch64, and runs them on the host backend under qemu-user.
#
# Needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh

packages=$PWD/build-arm64-packages

# These start many processes or wait out deadlines, which is slow here and says little of the CPU.
slow_suites=(bootstrap_liveness bootstrap_meeting late_rank plan_limit recovery split_death traffic)

# Unpacks the libraries for arm64 in a folder. It has lists of its own, so the system stays as it is.
fetch_libraries() (
    [[ ! -d $packages/usr ]] || exit 0
    mkdir -p "$packages/lists/partial" && cd "$packages" || exit
    local deb apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD")
    "${apt[@]}" update # a source without arm64 fails, which does no harm
    "${apt[@]}" download check libsubunit-dev libjansson4 libnuma1 || exit
    for deb in *.deb; do dpkg -x "$deb" unpacked || exit; done
    mv unpacked/usr usr
)

build() {
    cmake --preset aarch64 --log-level=WARNING &&
        cmake --build build-aarch64 --target xccl_unit xccl_mp_unit
}

# This PATH hides this machine's mpirun, which cannot start a program for aarch64.
emulated() {
    qemu-aarch64 -L /usr/aarch64-linux-gnu -E PATH=/nonexistent \
        -E LD_LIBRARY_PATH="$packages/usr/lib/aarch64-linux-gnu" "build-aarch64/bin/$1" "${@:2}"
}

if check "fetching the libraries for arm64" fetch_libraries && check "the build for aarch64" build; then
    CK_EXCLUDE_TAGS="${slow_suites[*]}" tally "aarch64: unit" emulated xccl_unit
    tally "aarch64: several ranks" emulated xccl_mp_unit --keep --jobs 2 --ranks 3 \
        --skip '*.huge_count' --skip _on_odd_teams
fi
totals
