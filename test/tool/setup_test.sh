#!/usr/bin/env bash
# scripts/setup, on a copy and with stand-ins for every program that installs or builds.
# shellcheck disable=SC2016 # the stand-ins expand their own variables
set -uo pipefail
# shellcheck source=test/tool/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh" "$@"
mkdir "$scratch"/{scripts,fake}
cp "$(dirname "${BASH_SOURCE[0]}")/../../scripts/setup" "$scratch/scripts"
cd "$scratch" || exit

fake() { printf '#!/bin/sh\n%s\n' "$2" >"fake/$1" && chmod +x "fake/$1"; }
fake cc '[ -e installed ] || ! grep -q "$LACKS"'
fake apt-get 'echo "apt-get $*"; [ -z "$OFFLINE" ] && touch installed'
fake sudo '[ "$1" = -n ] && shift; exec "$@"'
fake nvidia-smi '[ -n "$GPUS" ] && printf "%s\n" $GPUS'
fake cmake 'echo "cmake $*"; mkdir -p build; echo "XCCL_NVCC:FILEPATH=$NVCC" >build/CMakeCache.txt'
fake ninja true
fake pkg-config true

# sets_up STATUS PATTERN [VARIABLE=VALUE...] scripts/setup [ARGUMENT...]
sets_up() {
    rm -f installed
    ends "$1" "$2" env PATH="$scratch/fake:$PATH" CC=cc LACKS=nothing OFFLINE= GPUS= NVCC=nvcc \
        "${@:3}"
}
built='cmake --build[^:]*'
check "nothing is missing" sets_up 0 "^cmake .*ARCHITECTURES=80;90 .*$built$" scripts/setup
check "the local GPUs" sets_up 0 "ARCHITECTURES=80;100 " GPUS="10.0 8.0 10.0" scripts/setup
check "installs" sets_up 0 "apt-get .*install .*libnuma-dev.*$built$" LACKS=numa.h scripts/setup
check "offline" sets_up 0 "could not install.*$built: left out libnuma" \
    LACKS=numa.h OFFLINE=1 scripts/setup
check "--no-install" sets_up 0 "^cmake .*left out libnuma" LACKS=numa.h scripts/setup --no-install
check "no CUDA" sets_up 0 "left out the cuda backend" NVCC=XCCL_NVCC-NOTFOUND scripts/setup
check "the demo needs no Check" sets_up 0 "^cmake .*$built$" LACKS=check.h scripts/setup
check "the tests do" sets_up 1 "cannot build without Check" \
    LACKS=check.h OFFLINE=1 scripts/setup --tests
totals
