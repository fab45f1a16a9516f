/* Data as sums of the ranks' inputs. */
#include "proof.h"

#include <inttypes.h>
#include <stdio.h>

xccl_value xccl_value_at(const xccl_proof *proof, xccl_range range, uint64_t offset,
                         uint64_t *bytes)
{
    const xccl_segment *segment = xccl_memory_at(proof, range, offset, bytes);
    if (segment->flag && !range.packets)
        return (xccl_value){.garbage = "packets that were read as plain data"};
    xccl_value value = segment->value;
    value.shift += (int64_t)(range.offset / (range.packets ? 2 : 1) + offset);
    return value;
}

/* Merges from the back, so that the `count` terms that are there need no copy. */
static void merge_terms(xccl_term *terms, uint32_t count, xccl_value added)
{
    while (added.count > 0) {
        xccl_term *place = &terms[count + added.count - 1];
        if (count > 0 && terms[count - 1].rank > added.terms[added.count - 1].rank) {
            *place = terms[--count];
        } else {
            *place = added.terms[--added.count];
            place->offset += added.shift;
        }
    }
}

xccl_value xccl_value_sum(xccl_proof *proof, const xccl_value *values, uint32_t count)
{
    if (count == 1)
        return values[0];
    uint32_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!values[i].count)
            return values[i];
        total += values[i].count;
        if (total > 2 * (uint32_t)proof->plan->info.ranks)
            return (xccl_value){.garbage = "a sum of more terms than there are ranks"};
    }
    xccl_term *terms = xccl_proof_allocate(proof, total, sizeof *terms);
    xccl_value sum = {.terms = terms};
    for (uint32_t i = 0; terms && i < count; sum.count += values[i++].count)
        merge_terms(terms, sum.count, values[i]);
    return sum;
}

bool xccl_value_same(xccl_value a, xccl_value b)
{
    if (a.count != b.count)
        return false;
    for (uint32_t i = 0; i < a.count; i++)
        if (a.terms[i].rank != b.terms[i].rank || a.terms[i].call != b.terms[i].call ||
            a.terms[i].offset + a.shift != b.terms[i].offset + b.shift)
            return false;
    return true;
}

xccl_plan_words xccl_value_name(const xccl_proof *proof, xccl_value value)
{
    xccl_plan_words words;
    snprintf(words.text, sizeof words.text, "%s",
             value.garbage ? value.garbage : "data that nothing has written");
    size_t used = 0;
    for (uint32_t i = 0; i < value.count && used < sizeof words.text; i++) {
        xccl_term term = value.terms[i];
        char *end = words.text + used;
        size_t room = sizeof words.text - used;
        if (i > 0 && term.offset == value.terms[i - 1].offset &&
            term.call == value.terms[i - 1].call)
            used += (size_t)snprintf(end, room, "+%d", term.rank);
        else
            used += (size_t)snprintf(
                end, room, "%s%sinput chunk %" PRId64 " of rank %d", i ? " plus " : "",
                term.call == proof->call ? "" : "an earlier call's ",
                (term.offset + value.shift) / (int64_t)proof->scale.chunk, term.rank);
    }
    return words;
}
