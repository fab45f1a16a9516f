# Reads the output of `nvdisasm -c -g`, and prints a line for each main loop:
#
#     KERNEL LOCAL INSTRUCTIONS FILE:LINE
#
# A main loop is a smallest loop that both loads and stores 16-byte vectors of global memory. In a
# kernel without such a loop, the whole body is judged as one. LOCAL counts the loads and stores of
# local memory, which is where registers spill.

/^\.text\..*:$/ { report(); kernel = substr($0, 7, length($0) - 7); is_entry = 1; next }
/^\$.*:$/ { report(); is_entry = 0; next } # a function that the kernel calls
/^\.L_.*:$/ { labels[substr($0, 1, length($0) - 1)] = count + 1; next }
/\/\/## File / { line = $3 $5; sub(/.*\//, "", line); sub(/",/, ":", line); next }
/^ *\/\*[0-9a-f]+\*\// { $1 = ""; code[++count] = $0; lines[count] = line }
END { report() }

function report(    head, body, movers) {
    link()
    for (head in tails)
        movers += measure_loop(head + 0)
    if (is_entry && !movers) {
        for (head = 1; head <= count; head++)
            body[head]
        measure(1, body, lines[1])
    }
    for (head in mover)
        if (!holds_another(head))
            print kernel, local[head], size[head], mover[head]
    count = 0
    split("", labels); split("", before); split("", tails); split("", mover); split("", member)
}

# before[i] lists the instructions that lead to i, and tails[i] those that jump back to it.
function link(    at, rest, target) {
    for (at = 1; at <= count; at++) {
        if (code[at] !~ /^ (BRA(\.U)? `|BRX|EXIT|RET)/)
            before[at + 1] = before[at + 1] " " at
        if (code[at] !~ / BR[AX]/)
            continue
        for (rest = code[at]; match(rest, /\.L_x_[0-9]+/); rest = substr(rest, RSTART + RLENGTH)) {
            target = labels[substr(rest, RSTART, RLENGTH)]
            before[target] = before[target] " " at
            if (target <= at)
                tails[target] = tails[target] " " at
        }
    }
}

# Adds to `loop` all that leads to `tail` from `head`. Code that is merely placed out of line also
# jumps back, but can be reached from the function's start without passing `head`.
function add_body(head, tail, loop,    seen, stack, depth, from, i, at) {
    seen[head]; seen[tail]
    if (tail != head)
        stack[depth = 1] = tail
    while (depth > 0) {
        at = stack[depth--]
        if (at == 1)
            return
        for (i = split(before[at], from); i > 0; i--)
            if (!(from[i] in seen))
                seen[stack[++depth] = from[i]]
    }
    for (at in seen)
        loop[at]
}

function measure_loop(head,    loop, ends, i) {
    for (i = split(tails[head], ends); i > 0; i--)
        add_body(head, ends[i] + 0, loop)
    return measure(head, loop, lines[ends[1]])
}

# Returns whether the loop moves vectors, and notes it in `mover` if so.
function measure(head, loop, place,    at, loads, stores) {
    size[head] = local[head] = 0
    for (at in loop) {
        size[head]++
        local[head] += code[at] ~ / (LDL|STL)[. ]/
        loads += code[at] ~ / (LDG?\.[^ ]*128|LDGMC)/
        stores += code[at] ~ / STG?\.[^ ]*128/
    }
    if (!loads || !stores)
        return 0
    mover[head] = place
    for (at in loop)
        member[head, at]
    return 1
}

function holds_another(head,    other) {
    for (other in mover)
        if (other != head && (head, other) in member)
            return 1
    return 0
}
