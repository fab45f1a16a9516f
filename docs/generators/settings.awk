# Turns the rows of src/platform/settings_table.c into a Markdown table.

/^#define [A-Z_]+ "/ { macros[$2] = substr($0, index($0, "\"")) }
/rows\[\] = \{/, /^\};/ { text = text $0 }

END {
    for (name in macros)
        gsub(name, macros[name], text)
    gsub(/" +"/, "", text)
    print "| Setting | Takes | Default | Meaning |\n|---|---|---|---|"
    rows = split(text, row, /\{\{/)
    for (i = 2; i <= rows; i++) {
        split(row[i], piece, "\"")
        gsub(/XCCL_[A-Z_]+/, "`&`", piece[8])
        printf "| `%s` | %s | %s | %s |\n", piece[2], piece[4], piece[6], piece[8]
    }
}
