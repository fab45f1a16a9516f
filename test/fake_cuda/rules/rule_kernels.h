/* One kernel that does whichever small thing a rule needs. */
#ifndef XCCL_TEST_FAKE_CUDA_RULE_KERNELS_H
#define XCCL_TEST_FAKE_CUDA_RULE_KERNELS_H

#include <xccl/kernel.h>

typedef enum rule_deed {
    APPEND,         /* *word = 10 * *word + value, by one thread */
    STORE,          /* *word = value, with release order */
    ADD,            /* each thread adds `value` to *word atomically */
    COPY_VECTOR,    /* from `other` to `word` */
    AWAIT,          /* until *word is not 0 */
    MEET,           /* each block adds 1 to *word, and waits until that is `value` */
    VOTE,           /* each thread adds to *word what its block's and its warp's calls gave it */
    MULTICAST_STORE /* of `value`, twice, at `word` */
} rule_deed;

typedef struct rule_arguments {
    rule_deed deed;
    uint64_t *word;
    uint64_t value;
    const uint64_t *other;
} rule_arguments;

extern const xccl_kernel_code rule_kernel;

#endif
