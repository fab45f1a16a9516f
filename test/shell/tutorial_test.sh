#!/usr/bin/env bash
# Each piece of C in the tutorial is a run of lines of the example that a comment above it names.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh

unindented() { sed 's/^ *//' "$@"; }

# quotes FILE TEXT
quotes() {
    [[ -f $1 ]] || { echo "no <!-- examples/FILE --> above it" && return 1; }
    [[ $'\n'$(unindented "$1")$'\n' == *$'\n'"$(unindented <<<"$2")"$'\n'* ]] ||
        { echo "$1 does not hold:" && echo "$2" && return 1; }
}

number=0 file='' excerpt='' inside=false
while IFS= read -r line; do
    number=$((number + 1))
    if $inside && [[ $line == '```' ]]; then
        check "the excerpt that ends at docs/tutorial.md:$number" quotes "$file" "$excerpt"
        file='' excerpt='' inside=false
    elif $inside; then
        excerpt+=$line$'\n'
    elif [[ $line == '```c' ]]; then
        inside=true
    elif [[ $line =~ ^'<!-- '(examples/.*)' -->'$ ]]; then
        file=${BASH_REMATCH[1]}
    fi
done <docs/tutorial.md
check "the tutorial has excerpts" test $((passed + failed)) -gt 0
totals
