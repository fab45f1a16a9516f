/* A mixture-of-experts layer. Each rank has some tokens and some experts. A step is four kernels:
 *
 *     route      picks the best experts for each token
 *     dispatch   sends each token, once, to every rank that has one of its experts
 *     experts    replaces each row that came with the weighted sum of this rank's experts' answers
 *     combine    brings those rows back, and sums them for each token
 *
 * The CPU never learns who gets how much, so one graph serves for every step. */
#ifndef EXAMPLES_EXPERTS_LAYER_H
#define EXAMPLES_EXPERTS_LAYER_H

#include <xccl/device/all.h>

enum { TOKENS = 128, WIDTH = 7168, TOP = 8, EXPERTS = 256, MOST_RANKS = 32 };

typedef struct row {
    uint16_t numbers[WIDTH]; /* bf16 */
} row;

typedef struct __attribute__((aligned(16))) route {
    uint8_t experts[TOP];
    float weights[TOP];
} route;

/* The tokens that one rank has for another, packed in order. */
typedef struct parcel {
    uint32_t count;
    uint32_t padding[31]; /* starts the rows on a cache line */
    route routes[TOKENS];
    row rows[TOKENS];
} parcel;

/* A rank's parcels are its inbox, one from each rank, and then its outbox, one for each rank. Only
 * ranks of other hosts use the outbox. */
typedef struct layer {
    const float *scores; /* [TOKENS][EXPERTS] */
    route *routes;       /* [TOKENS], as are the next two */
    const row *input;
    row *output;
    parcel *parcels;
    xccl_mesh_handle mesh;       /* over the parcels, within this host */
    xccl_port_mesh_handle ports; /* over the parcels, if there are other hosts */
    uint32_t rank;
    uint32_t ranks;
    int8_t local_rank_of[MOST_RANKS]; /* -1 for a rank of another host */
} layer;

/* What each block of dispatch and combine works out from the routes, in shared memory. */
typedef struct manifest {
    uint32_t ranks_of[TOKENS]; /* a bit for each rank that the token goes to */
    int32_t copies[TOKENS];
    uint8_t *rows[TOKENS][TOP]; /* where the copies lie; only for the block's own tokens */
} manifest;

/* Dispatch and combine take a manifest of shared memory, and blocks of whole crews, all resident
 * and as many on each rank. A crew moves one token. */
enum { CREW_WARPS = 8 };
extern const xccl_kernel_code route_kernel, dispatch_kernel, experts_kernel, combine_kernel;

typedef struct copy_arguments {
    void *to;
    const void *from;
    uint64_t bytes;
} copy_arguments;

extern const xccl_kernel_code copy_kernel;

XCCL_INLINE uint32_t rank_of(uint32_t expert, uint32_t ranks)
{
    return expert * ranks / EXPERTS;
}

/* The experts here only scale their input. */
XCCL_INLINE float gain_of(uint32_t expert)
{
    return 1 + (float)expert / EXPERTS;
}

#endif
