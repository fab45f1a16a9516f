#include "grid.h"

#include "block.h"

#include <stdlib.h>

typedef struct room {
    int threads;
    int blocks;
    int shared_bytes;
} room;

typedef struct placed_block {
    fake_block *block;
    room *sm;
} placed_block;

typedef struct fake_grid {
    uint32_t started;
    fake_list placed;
} grid;

static room taken[FAKE_MOST_GPUS][FAKE_MOST_SMS];

static room room_for(uint32_t threads, uint32_t shared_bytes)
{
    uint32_t warps = (threads + FAKE_WARP_THREADS - 1) / FAKE_WARP_THREADS;
    return (room){(int)warps * FAKE_WARP_THREADS, 1,
                  (int)shared_bytes + FAKE_RESERVED_SHARED_BYTES};
}

static bool fits(const room *sm, room needed)
{
    return (sm->threads + needed.threads) * FAKE_THREAD_REGISTERS <= FAKE_SM_REGISTERS &&
           sm->blocks < FAKE_SM_BLOCKS &&
           sm->shared_bytes + needed.shared_bytes <= FAKE_SM_SHARED_BYTES;
}

static void take(room *sm, room needed, int times)
{
    sm->threads += times * needed.threads;
    sm->blocks += times * needed.blocks;
    sm->shared_bytes += times * needed.shared_bytes;
}

int fake_blocks_per_sm(uint32_t threads, uint32_t shared_bytes)
{
    room sm = {0};
    while (fits(&sm, room_for(threads, shared_bytes)))
        take(&sm, room_for(threads, shared_bytes), 1);
    return sm.blocks;
}

/* The emptiest that has room, or NULL. */
static room *choose_sm(int gpu, room needed)
{
    room *chosen = NULL;
    for (room *sm = taken[gpu]; sm < taken[gpu] + fake_the_machine.sms; sm++)
        if (fits(sm, needed) && (!chosen || sm->threads < chosen->threads))
            chosen = sm;
    return chosen;
}

bool fake_grid_advance(grid **state, const fake_task *task)
{
    if (!*state)
        *state = fake_new(sizeof **state);
    grid *self = *state;
    room needed = room_for(task->threads, task->shared_bytes);
    if (task->context->fault != CUDA_SUCCESS)
        self->started = task->blocks;
    for (room *sm; self->started < task->blocks && (sm = choose_sm(task->context->gpu, needed));) {
        placed_block *placed = fake_new(sizeof *placed);
        *placed = (placed_block){fake_block_create(task, self->started++), sm};
        take(sm, needed, 1);
        fake_list_add(&self->placed, placed);
    }

    for (size_t i = self->placed.count; i-- > 0;) {
        placed_block *placed = self->placed.items[i];
        if (!fake_block_advance(placed->block))
            continue;
        take(placed->sm, needed, -1);
        fake_list_remove(&self->placed, placed);
        free(placed);
        fake_progress = true;
    }
    if (self->started < task->blocks || self->placed.count)
        return false;
    fake_list_clear(&self->placed);
    free(self);
    return true;
}
