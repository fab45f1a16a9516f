/* The multimem instructions: what the switch does with an access of a multicast address. */
#include "access.h"
#include "block.h"
#include "controls.h"
#include "device_calls.h"
#include "memory.h"
#include "multicast.h"

#include <xccl/device/reduction.h>

typedef struct members {
    uint64_t *words[FAKE_MOST_GPUS];
} members;

static atomic_bool is_broken;

FAKE_EXPORT fake_gpus_break_switch_call fake_gpus_break_switch;

void fake_gpus_break_switch(void)
{
    is_broken = true;
}

static atomic_int alias_fences;

FAKE_EXPORT fake_gpus_alias_fences_call fake_gpus_alias_fences;

int fake_gpus_alias_fences(void)
{
    return alias_fences;
}

void fake_alias_fence(void)
{
    alias_fences++;
}

static members members_at(const uint8_t *address, unsigned right)
{
    members found = {{0}};
    const fake_page *page = fake_mapping_at(address);
    if (!page || page->kind != FAKE_MULTICAST || !(fake_rights(page, fake_running_context) & right))
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "multimem without a multicast mapping", address);
    if ((uintptr_t)address % sizeof(xccl_vector))
        fake_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned multimem access", address);
    if (!fake_multicast_resolve(page->allocation->multicast, (size_t)(address - page->base),
                                found.words))
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "multimem where a GPU has bound nothing", address);
    for (int gpu = 0; right == FAKE_WRITE && is_broken && gpu < FAKE_MOST_GPUS; gpu++)
        if (gpu != fake_running_context->gpu)
            found.words[gpu] = NULL;
    fake_traffic *traffic = &fake_traffic_of[fake_running_context->gpu];
    *(right == FAKE_READ ? &traffic->multicast_loaded : &traffic->multicast_stored) +=
        sizeof(xccl_vector);
    fake_progress |= right == FAKE_WRITE;
    return found;
}

/* A switch adds in an order of its own. This one takes the last GPU first. */
xccl_vector fake_multimem_load_reduce(xccl_dtype dtype, xccl_op op, const void *from)
{
    members all = members_at(from, FAKE_READ);
    xccl_reduction reduction = xccl_reduction_any(dtype, op, 1);
    xccl_partial halves[2] = {0};
    bool is_first = true;
    for (int gpu = FAKE_MOST_GPUS; gpu-- > 0;) {
        for (int half = 0; all.words[gpu] && half < 2; half++) {
            uint64_t word = xccl_load_relaxed(&all.words[gpu][half]);
            halves[half] = is_first ? xccl_partial_begin(reduction, word)
                                    : xccl_partial_add(reduction, halves[half], word);
        }
        is_first &= !all.words[gpu];
    }
    return (xccl_vector){xccl_partial_end(reduction, halves[0]),
                         xccl_partial_end(reduction, halves[1])};
}

void fake_multimem_store(void *to, xccl_vector value)
{
    members all = members_at(to, FAKE_WRITE);
    for (int gpu = 0; gpu < FAKE_MOST_GPUS; gpu++)
        if (all.words[gpu])
            xccl_store_pair((xccl_vector *)all.words[gpu], value);
}

static void reduce_word(xccl_reduction reduction, uint64_t *word, uint64_t value)
{
    uint64_t before = 0;
    xccl_partial partial;
    do {
        before = xccl_load_relaxed(word);
        partial = xccl_partial_add(reduction, xccl_partial_begin(reduction, before), value);
    } while (!xccl_replace_relaxed(word, before, xccl_partial_end(reduction, partial)));
}

void fake_multimem_reduce(xccl_dtype dtype, xccl_op op, void *to, xccl_vector value)
{
    members all = members_at(to, FAKE_WRITE);
    for (int gpu = 0; gpu < FAKE_MOST_GPUS; gpu++) {
        if (all.words[gpu]) {
            reduce_word(xccl_reduction_any(dtype, op, 1), &all.words[gpu][0], value.low);
            reduce_word(xccl_reduction_any(dtype, op, 1), &all.words[gpu][1], value.high);
        }
    }
}
