/* What the ranks of a job tell each other of themselves. */
#ifndef XCCL_TOOL_INFO_ROSTER_H
#define XCCL_TOOL_INFO_ROSTER_H

#include "advice.h"

/* It travels, so it holds no pointer. */
typedef struct xccl_rank_card {
    xccl_system system;
    int host;
    int machine;
    xccl_device_info device;
    char nic[80];                              /* "mlx5_0:1", or "" */
    uint64_t values[XCCL_SURVEY_MAX_SETTINGS]; /* a digest of each setting as it is shown */
} xccl_rank_card;

/* The card of a rank that runs on the survey's first device. */
void xccl_rank_card_fill(const xccl_survey *survey, const xccl_topology *topology,
                         xccl_rank_card *out);

/* Where `rank` stands among `size` cards. Pure. */
xccl_job_facts xccl_roster_judge(const xccl_rank_card *cards, int size, int rank,
                                 xccl_transport network);

#endif
