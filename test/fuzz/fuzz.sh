#!/usr/bin/env bash
# fuzz.sh [SECONDS [TARGET...]] builds the fuzzers with Clang and runs each for so long. What they
# find, and an input that fails, stay in build-fuzz/.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
seconds=${1:-3}
targets=("${@:2}")
((${#targets[@]})) || targets=(address bootstrap handle setting tcp)

build() { cmake --preset fuzz --log-level=WARNING && cmake --build build-fuzz --target fuzzers; }

# seed TARGET HEX... adds an input that gets past the first checks. "00*7" is seven zeros.
seed() {
    local word count bytes=
    for word in "${@:2}"; do
        [[ $word == *\** ]] && count=${word#*\*} || count=1
        while ((count--)); do bytes+="\\x${word%\**}"; done
    done
    mkdir -p "build-fuzz/inputs/$1"
    printf '%b' "$bytes" >"build-fuzz/inputs/$1/seed-$(cksum <<<"$bytes" | cut -d' ' -f1)"
}

fuzz() {
    mkdir -p "build-fuzz/inputs/$1"
    "build-fuzz/bin/$1_fuzzer" -max_total_time="$seconds" -max_len=2048 -len_control=0 \
        -artifact_prefix="build-fuzz/$1-" "build-fuzz/inputs/$1" &>"build-fuzz/$1.log" ||
        { tail -n 60 "build-fuzz/$1.log" && return 1; }
}

check "the build" build || { totals; exit; }
address=(04 00 01 '00*5' 7f 00 00 01 '00*12')
seed bootstrap 01 03 '00*3' 24 '00*15' 02 '00*7' "${address[@]}"
seed bootstrap 01 04 '00*3' 2c '00*31' "${address[@]}"
seed bootstrap 01 02 '00*3' 09 '00*15' 01 00 0a 00 41
seed bootstrap 01 06 '00*3' 48 '00*11' "${address[@]}" "${address[@]}" "${address[@]}"
seed bootstrap 07 01 01 00 02 02 '00*2' 04 03 '00*3'
seed bootstrap 17 03 01 00 00 07 '00*2' 5a '00*4'
seed handle 78 6d 65 6d 01 '00*27' 3a '00*5' 0a 00 01 '00*9'
seed address 5b 3a 3a 31 5d 3a 31
seed address 5b 0b 5d 3a 31
for verb in 01 02 03; do
    seed tcp 01 01 "$verb" '00*18' 01 '00*11' 10 '00*23'
done
for target in "${targets[@]}"; do
    check "fuzzing: $target" fuzz "$target" && echo "$target: $(tail -n 1 "build-fuzz/$target.log")"
done
totals
