# usage: awk -F"'" -v growing="STRUCT..." -f without_growth.awk OLD.abi NEW.abi
# Prints NEW.abi with each of those structs cut to the number of fields that it had. A suppression of
# abidiff's would also hide changes to the old fields of a struct that has grown.

BEGIN {
    count = split(growing, names, /[ \n]+/)
    for (i = 1; i <= count; i++)
        grows[names[i]]
}

/<class-decl/ { struct = $2; field = 0 }
/<data-member/ { field++ }

FNR == NR {
    if (/<class-decl/)
        bits[struct] = $4
    fields[struct] = field
    next
}

struct in grows && struct in bits {
    if (/<class-decl/)
        sub(/size-in-bits='[0-9]+'/, "size-in-bits='" bits[struct] "'")
    if (/<\/class-decl/)
        struct = ""
    else if (field > fields[struct])
        next
}

{ print }
