/* What the launcher's environment says of the job. */
#ifndef XCCL_BOOTSTRAP_LAUNCHER_H
#define XCCL_BOOTSTRAP_LAUNCHER_H

#include "platform/secret.h"

#include <xccl/bootstrap.h>
#include <xccl/settings.h>

/* Where the ranks meet, and what tells their job from others. */
typedef struct xccl_venue {
    char root[XCCL_SETTING_CAPACITY]; /* "host:port"; "" for a Unix socket on the job's one host */
    xccl_secret job;                  /* a digest of the launcher's name for the job */
    char keys[128];                   /* the variables that hold that name, for messages */
    bool spans_hosts;                 /* false if the launcher does not say */
} xccl_venue;

/* For a job that xccl_launcher_detect has found. */
xccl_status xccl_launcher_find_venue(const xccl_launcher_info *info, bool has_token,
                                     xccl_venue *out);

#endif
