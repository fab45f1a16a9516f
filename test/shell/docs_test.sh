#!/usr/bin/env bash
# The manual names only what exists, its links lead somewhere, and its generated parts are current.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source test/tally.sh
export LC_ALL=C

pages=(./*.md docs/*.md docs/*/*.md)
mapfile -t -O "${#pages[@]}" pages < <(find examples -name '*.md')
name='\b(xccl|XCCL)_[A-Za-z0-9_]+'

# Every name of the project outside C's comments, with those that macros make.
known=$({
    find CMakeLists.txt .ci benchmarks cmake device_headers examples include python_free_tools \
        scripts src test -type f -not -name '*.md' -exec awk '
        FILENAME ~ /\.(c|h|cu|cpp)$/ {
            if (open && !sub(/^([^*]|\*+[^*\/])*\*+\//, "")) next
            gsub(/\/\*([^*]|\*+[^*\/])*\*+\//, "")
            open = sub(/\/\*( .*)?$/, "")
        }
        { print }' {} +
    "${CC:-cc}" -E -Iinclude -Idevice_headers device_headers/xccl/device/all.h
} | grep -aoE "$name" | sort -u)

# A word that ends in _ stands for the names that start with it.
names_exist() {
    ! grep -oE "$name" "$1" | sort -u | comm -23 - <(echo "$known") | while read -r word; do
        [[ $word == *_ && $'\n'$known == *$'\n'$word* ]] || echo "no such name: $word"
    done | grep .
}

# The anchors of a page's headings, as GitHub makes them.
anchors() {
    sed -nE '/^```/,/^```/d; s/^#+ //p' "$1" | sed -E 's/\]\([^)]*\)//; s/[^A-Za-z0-9 _-]//g' |
        tr 'A-Z ' 'a-z-'
}

links_lead_somewhere() {
    local link file
    ! sed -E '/^```/,/^```/d; s/`[^`]*`//g' "$1" | grep -oE '\]\([^):]+\)' | tr -d '])(' | sort -u |
        while read -r link; do
            file=$(dirname "$1")/${link%%#*}
            [[ $link == '#'* ]] && file=$1
            if [[ ! -e $file ]]; then
                echo "no such file: $link"
            elif [[ $file == *.md && $link == *'#'* ]]; then
                grep -qxF -- "${link#*#}" <(anchors "$file") || echo "no such heading: $link"
            fi
        done | grep .
}

for page in "${pages[@]}"; do
    check "the names in $page" names_exist "$page"
    check "the links in $page" links_lead_somewhere "$page"
    [[ $page == docs/* ]] && check "README.md lists $page" grep -qF "($page)" README.md
done
check "the generated pages" scripts/make-docs --check
totals
