#include "findings.h"

#include <stdio.h>
#include <string.h>

const char *const xccl_info_parts[] = {"cuda", "ib", "numa", "json", NULL};

static bool says(const xccl_advice *advice, const xccl_advice_line *line)
{
    for (int index = 0; index < advice->count; index++)
        if (strcmp(advice->lines[index].text, line->text) == 0)
            return true;
    return false;
}

/* False if a rank before `first` has said it too. */
static bool list_ranks(const xccl_info_findings *found, const xccl_advice_line *line, int first,
                       char *list, size_t capacity)
{
    size_t length = 0;
    *list = '\0';
    for (int rank = 0; rank < found->ranks && length < capacity; rank++) {
        if (!says(&found->advice[rank], line))
            continue;
        if (rank < first)
            return false;
        int start = rank;
        while (rank + 1 < found->ranks && says(&found->advice[rank + 1], line))
            rank++;
        length +=
            (size_t)snprintf(list + length, capacity - length, "%s%d", length ? "," : "", start);
        if (rank > start && length < capacity)
            length += (size_t)snprintf(list + length, capacity - length, "-%d", rank);
    }
    return true;
}

static int visit_kind(const xccl_info_findings *found, bool errors, xccl_advice_visitor visit,
                      void *user)
{
    int count = 0;
    for (int rank = 0; rank == 0 || rank < found->ranks; rank++) {
        const xccl_advice *advice = &found->advice[rank];
        for (const xccl_advice_line *line = advice->lines; line < advice->lines + advice->count;
             line++) {
            char ranks[2048];
            if (line->is_error != errors || !list_ranks(found, line, rank, ranks, sizeof ranks))
                continue;
            count++;
            if (visit)
                visit(user, line, ranks);
        }
    }
    return count;
}

int xccl_info_merge_advice(const xccl_info_findings *found, xccl_advice_visitor visit, void *user)
{
    int errors = visit_kind(found, true, visit, user);
    visit_kind(found, false, visit, user);
    return errors;
}
