/* All that `xccl info` has found, and its two printed forms. */
#ifndef XCCL_TOOL_INFO_FINDINGS_H
#define XCCL_TOOL_INFO_FINDINGS_H

#include "links.h"
#include "pairs.h"
#include "roster.h"

typedef struct xccl_info_findings {
    xccl_survey survey; /* of this process */
    xccl_launcher_info launcher;
    int ranks;               /* that have met and been tested; 0 outside a job */
    xccl_rank_card *cards;   /* [ranks] */
    xccl_pair_result *pairs; /* [ranks * ranks] */
    xccl_link_table links;
    xccl_advice *advice; /* [ranks], or this process's alone */
} xccl_info_findings;

/* The optional parts of the build, up to a NULL. */
extern const char *const xccl_info_parts[];

/* A line of advice, with the ranks that gave it as "0-3,6", or "" outside a job. */
typedef void (*xccl_advice_visitor)(void *user, const xccl_advice_line *line, const char *ranks);

/* Visits each distinct line once, errors first, and returns the number of errors. `visit` may be
 * NULL. */
int xccl_info_merge_advice(const xccl_info_findings *found, xccl_advice_visitor visit, void *user);

void xccl_info_print_text(const xccl_info_findings *found);
void xccl_info_print_json(const xccl_info_findings *found);

#endif
