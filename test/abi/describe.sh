# shellcheck shell=bash
# Describes the interface that the headers in ./include declare. Source it.

# Prints them all, preprocessed, as one line.
declarations() {
    printf '#include <%s>\n' "$PWD"/include/xccl/*.h | cc -std=c11 -E -P -Iinclude - | tr -s '\n ' ' '
}

# Prints each public function's prototype on a line.
prototypes() {
    declarations | grep -Eo 'visibility\("default"\)\)\) [^;]*' |
        sed -E 's/^[^ ]* //; s/ __attribute__.*//'
}

declared_functions() { prototypes | sed -E 's/\(.*//; s/.*[ *]//' | LC_ALL=C sort; }

# Prints the version script's functions as name@@node.
listed_functions() {
    awk '/^XCCL_/ { node = $1 } /^ +xccl_/ { sub(/;/, "", $1); print $1 "@@" node }' src/exports.map
}

# Prints the structs that kernels are given.
handle_structs() {
    cc -E -P -Iinclude include/xccl/handles.h | sed -En 's/^typedef struct (xccl_\w+) \{/\1/p'
}

# describe_abi FOLDER writes FOLDER/libxccl.abi. It describes a stand-in with the library's prototypes
# and empty bodies, so that opaque types, build options and paths stay out. An enum without a name takes
# that of its first constant, by which abidiff can find it again.
describe_abi() {
    { declarations | sed -E 's/enum \{ (XCCL_\w+)/enum \1 { \1/g' && prototypes | sed 's/$/ {}/'; } \
        >"$1/api.c" || return
    local map=$PWD/src/exports.map
    (
        cd "$1" &&
            cc -std=c11 -w -g -fno-eliminate-unused-debug-types -shared -fPIC api.c \
                -Wl,-soname,libxccl.so.0 -Xlinker --version-script="$map" -o libxccl.so &&
            abidw --load-all-types --no-architecture --no-corpus-path --no-comp-dir-path \
                --no-show-locs --no-elf-needed --no-parameter-names --type-id-style hash \
                --out-file libxccl.abi libxccl.so
    )
}
