/* What is wrong with a machine or a job, and what to do about it. Pure. */
#ifndef XCCL_TOOL_INFO_ADVICE_H
#define XCCL_TOOL_INFO_ADVICE_H

#include "survey.h"

enum { XCCL_ADVICE_MAX_LINES = 32 };

typedef struct xccl_advice_line {
    bool is_error; /* a job cannot run like this; else it may be slow, exposed or not as meant */
    char text[XCCL_SURVEY_TEXT];
} xccl_advice_line;

/* Errors come first. Holds no pointer, so it can be sent to another rank. */
typedef struct xccl_advice {
    int count;
    xccl_advice_line lines[XCCL_ADVICE_MAX_LINES];
} xccl_advice;

/* Where a rank stands in its job. All zero outside a job. */
typedef struct xccl_job_facts {
    int remote_peers;       /* the ranks on other hosts */
    xccl_transport network; /* to those */
    bool shares_gpu;
    bool machine_is_split; /* a rank with the same host name counts as another host */
    bool other_value[XCCL_SURVEY_MAX_SETTINGS]; /* than rank 0, for each setting */
} xccl_job_facts;

void xccl_advise(const xccl_survey *survey, const xccl_job_facts *job, xccl_advice *out);

#endif
