# Turns headers into Markdown: each comment with the declarations under it, without the bodies of
# functions and without what is not API.

# Marks names as code, and keeps the rest from being read as Markdown.
function prose(text,    pieces, count, i, result) {
    if (text ~ /^    /)
        return text
    count = split(text, pieces, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2) {
            gsub(/[*<]/, "\\\\&", pieces[i])
            gsub(/(xccl\/[a-z_\/]+\.h|(xccl|XCCL)_[A-Za-z0-9_]*(\([a-z_, ]*\))?|__[a-z_]+__)/, "`&`", pieces[i])
        }
        result = result (i > 1 ? "`" : "") pieces[i]
    }
    return result
}

function note_name(line,    name) {
    if (line ~ /^enum/)
        match(line, /XCCL_[A-Z0-9_]+/)
    else if (!match(line, /xccl_[a-z0-9_]+(\(|\)\(|;| \{)/))
        return
    name = substr(line, RSTART, RLENGTH)
    gsub(/[^A-Za-z0-9_]/, "", name)
    if (name != "")
        names = names (names == "" ? "" : ", ") "`" name "`"
}

function end_entry() {
    if (!hidden && comment !~ /^Not API/) {
        if (code != "")
            body = body "\n### " (names == "" ? "Constants" : names) "\n\n```c\n" code "```\n"
        if (comment != "")
            body = body (code == "" && entries ? "\n---\n" : "") "\n" comment
        entries += code != "" || comment != ""
    }
    comment = code = names = ""
    hidden = 0
}

FNR == 1 {
    end_entry()
    entries = 0
    header = FILENAME
    sub(/^[^\/]*\//, "", header)
    anchor = header
    gsub(/[\/.]/, "", anchor)
    contents = contents (contents == "" ? "" : " ·\n") "[" short_name(header) "](#" anchor ")"
    body = body "\n## [" header "](../../" FILENAME ")\n"
}

function short_name(path) {
    sub(/.*\//, "", path)
    return path
}

in_function { in_function = $0 != "}"; next }
/^#ifdef __CUDACC_RTC__/, /^#(else|endif)/ { next }
in_macro { in_macro = /\\$/; next }

/^\/\*/ || in_comment {
    if (!in_comment)
        end_entry()
    in_comment = !/\*\/$/
    line = $0
    sub(/ ?\*\/$/, "", line)
    sub(/^(\/\*| \*) ?/, "", line)
    if (line != "" || in_comment)
        comment = comment prose(line) "\n"
    next
}

# A macro's comment stays if it speaks of functions that the macro makes.
/^#/ {
    in_macro = /\\$/
    if (/^#define XCCL_(VERSION_[A-Z]+|TAG_RESERVED|TRACE_MAGIC) /)
        code = code $0 "\n"
    else if (comment !~ /^`xccl_/ && entries)
        comment = ""
    else
        end_entry()
    next
}

/^$/ { if (!in_braces) end_entry(); next }
/^XCCL_[A-Z_]+\(|^extern "C"|^}$/ { next }
/^XCCL_(OUTLINE_)?HELPER|\/\* not API \*\/$/ { hidden = 1 }

$0 == "{" {
    sub(/\n$/, ";\n", code)
    in_function = 1
    next
}

{
    if (/^[A-Za-z]/ && !/^XCCL_(API|INLINE|OUTLINE) [^(]*$/)
        note_name($0)
    in_braces = /\{$/ || (in_braces && !/^\}/)
    code = code $0 "\n"
}

END {
    end_entry()
    printf "%s\n%s", contents, body
}
