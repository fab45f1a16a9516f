# usage: awk -f includes.awk docs/architecture.md SOURCE...
# Prints each #include that the page's table of layers forbids, and fails if there is one.

function complain(text) {
    print text
    failed = 1
}

function layer_of(path,    folder) {
    for (folder in place)
        if (index(path, folder "/") == 1)
            return folder
}

function tidy(path) {
    while (sub(/\/\.\//, "/", path) || sub(/[^\/.]+\/\.\.\//, "", path))
        continue
    return path
}

# The file of ours that the compiler would find, if any.
function resolve(name, quoted,    beside, roots, i) {
    beside = FILENAME
    sub(/[^\/]*$/, "", beside)
    if (quoted && (tidy(beside name) in ours || name ~ /^\.\.\//))
        return tidy(beside name)
    split("include device_headers src python_free_tools", roots)
    for (i = 1; i in roots; i++)
        if ((roots[i] "/" name) in ours)
            return roots[i] "/" name
}

BEGIN {
    for (i = 2; i < ARGC; i++)
        ours[ARGV[i]]
}

FILENAME == ARGV[1] {
    if (/^## /)
        in_table = $2 == "Layers"
    if (in_table && /^\| `/) {
        split($0, cells, "|")
        count = split(cells[2], parts, "`")
        for (i = 2; i < count; i += 2) {
            place[parts[i]] = FNR
            public_only[parts[i]] = parts[i + 1] ~ /\*/
            private[parts[i]] = parts[i] ~ /^src/ && !public_only[parts[i]]
        }
    }
    next
}

FNR == 1 && (own = layer_of(FILENAME)) == "" {
    complain(FILENAME ": its folder is not in the table of " ARGV[1])
}

own != "" && /^[ \t]*#[ \t]*include/ && match($0, /[<"][^>"]*/) {
    path = resolve(substr($0, RSTART + 1, RLENGTH - 1), substr($0, RSTART, 1) == "\"")
    other = layer_of(path)
    if (path == "" || other == own)
        next
    if (other == "" || place[other] >= place[own])
        complain(FILENAME ":" FNR ": " own " includes " path ", which is not above it")
    else if (public_only[own] && private[other])
        complain(FILENAME ":" FNR ": " own " is held to the public headers, but includes " path)
}

END { exit failed }
