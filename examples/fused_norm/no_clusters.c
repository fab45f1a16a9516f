/* Stands in for clustered.cu in a build without CUDA. */
#include "clustered.h"

#include <xccl/error.h>

bool prepare_clusters(int ordinal)
{
    (void)ordinal;
    return false;
}

xccl_status queue_clustered(const norm_arguments *norm, const xccl_mailbox_handle *mailbox,
                            xccl_stream stream)
{
    (void)norm, (void)mailbox, (void)stream;
    return xccl_fail(XCCL_UNSUPPORTED, "this build has no CUDA");
}
