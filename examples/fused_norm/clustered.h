/* The fused kernel for a few tokens, on GPUs that have thread-block clusters. */
#ifndef EXAMPLES_FUSED_NORM_CLUSTERED_H
#define EXAMPLES_FUSED_NORM_CLUSTERED_H

#include "norm.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { CLUSTER_BLOCKS = 8, CLUSTERED_TOKENS = 8 };
enum { CLUSTERED_WORDS = 16384 }; /* of all ranks' inputs; beyond, two hops move fewer bytes */

/* Points this thread's CUDA runtime at the GPU. False if that or this build cannot run the kernel.
 */
bool prepare_clusters(int ordinal);

/* For rows of 4,096 or 8,192. The mailbox has CLUSTER_BLOCKS blocks for each token, and a word for
 * each of their threads. */
xccl_status queue_clustered(const norm_arguments *norm, const xccl_mailbox_handle *mailbox,
                            xccl_stream stream);

#ifdef __cplusplus
}
#endif

#endif
