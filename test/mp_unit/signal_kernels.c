#include "signal_kernels.h"

XCCL_INLINE void act(const signal_arguments *arguments, xccl_team team)
{
    const xccl_semaphore_handle *semaphore = &arguments->semaphore;
    (void)team;
    if (arguments->action == SIGNAL_SEND)
        xccl_signal_count(semaphore, arguments->count);
    else if (arguments->action == SIGNAL_SEND_RELAXED)
        xccl_signal_relaxed(semaphore);
    else if (arguments->action == SIGNAL_WAIT)
        outcome_count(arguments->counts, xccl_wait_count(semaphore, arguments->count));
    else if (arguments->action == SIGNAL_WAIT_RELAXED)
        outcome_count(arguments->counts, xccl_wait_relaxed(semaphore));
    else
        outcome_count(arguments->counts, xccl_poll(semaphore));
}
XCCL_KERNEL(signal_kernel, signal_arguments, act);

XCCL_INLINE void hear_crowd(const signal_crowd_arguments *arguments)
{
    const xccl_semaphore_handle *semaphore = &arguments->channel.semaphore;
    const uint64_t *words = (const uint64_t *)(const void *)arguments->channel.local;
    uint64_t latest = *semaphore->expected;
    uint64_t vouched = 0;
    for (uint64_t taken = 1; taken <= arguments->signallers * arguments->rounds; taken++) {
        if (!xccl_wait(semaphore))
            return;
        if (vouched < taken) {
            vouched = 0;
            for (uint64_t i = 0; i < arguments->signallers; i++)
                vouched += xccl_load_relaxed(&words[i]);
        }
        uint64_t seen = xccl_load_relaxed(semaphore->inbound);
        outcome_count(arguments->counts, vouched >= taken && xccl_reached(seen, latest));
        latest = seen;
    }
}

XCCL_INLINE void crowd(const signal_crowd_arguments *arguments, xccl_team team)
{
    if (!arguments->sends) {
        hear_crowd(arguments);
        return;
    }
    uint64_t *word = (uint64_t *)(void *)arguments->channel.remote + xccl_team_index(team);
    for (uint64_t round = 1; round <= arguments->rounds; round++) {
        xccl_store_relaxed(word, round);
        xccl_signal_count(&arguments->channel.semaphore, 0);
        xccl_signal(&arguments->channel.semaphore);
    }
}
XCCL_KERNEL(signal_crowd_kernel, signal_crowd_arguments, crowd);

XCCL_INLINE bool pass_barrier(const signal_barrier_arguments *arguments, xccl_team team)
{
    if (arguments->barrier != SIGNAL_MESH && !xccl_mesh_grid_barrier(&arguments->mesh, team))
        return false;
    return arguments->barrier == SIGNAL_GRID || xccl_mesh_barrier(&arguments->mesh, team);
}

XCCL_INLINE void write_and_compare(const signal_barrier_arguments *arguments, xccl_team team)
{
    const xccl_mesh_handle *mesh = &arguments->mesh;
    uint64_t mine = xccl_team_index(team);
    for (uint32_t i = 0; i < arguments->rounds; i++) {
        uint32_t round = arguments->first_round + i;
        xccl_put_uint64(&mesh->to[mesh->rank], 8 * mine, outcome_word(mesh->rank, round, mine));
        if (!pass_barrier(arguments, team))
            return;
        for (int32_t peer = 0; peer < mesh->size; peer++) {
            for (uint32_t block = 0; block < team.blocks; block++) {
                if ((arguments->barrier == SIGNAL_GRID && peer != mesh->rank) ||
                    (arguments->barrier == SIGNAL_MESH && block != team.block))
                    continue;
                uint64_t theirs = (uint64_t)block * team.threads + (team.thread + 1) % team.threads;
                uint64_t seen = xccl_get_uint64(&mesh->to[peer], 8 * theirs);
                outcome_count(arguments->counts, seen == outcome_word(peer, round, theirs));
            }
        }
        if (!pass_barrier(arguments, team))
            return;
    }
}
XCCL_KERNEL(signal_barrier_kernel, signal_barrier_arguments, write_and_compare);

XCCL_INLINE void exchange_singly(xccl_round *round, uint32_t index, uint64_t number, uint64_t place,
                                 outcome *counts)
{
    int32_t rank = round->mailbox->rank;
    int32_t size = round->mailbox->size;
    for (int32_t peer = 0; peer < size; peer++)
        xccl_round_send(round, peer, index, outcome_word(rank, number, place) + (uint64_t)peer);
    for (int32_t peer = 0; peer < size; peer++)
        outcome_count(counts, xccl_round_receive(round, peer, index) ==
                                  outcome_word(peer, number, place) + (uint64_t)rank);
}

XCCL_INLINE void exchange_in_batches(xccl_round *round, uint32_t index, uint64_t number,
                                     uint64_t place, outcome *counts)
{
    int32_t size = round->mailbox->size;
    uint64_t own = outcome_word(round->mailbox->rank, number, place);
    xccl_round_send_all(round, index, own);
    for (int32_t first = 0; first < size; first += XCCL_BATCH) {
        uint64_t words[XCCL_BATCH];
        bool ok = xccl_round_receive_batch(round, first, XCCL_BATCH, index, own, words);
        for (int32_t i = 0; i < XCCL_BATCH && first + i < size; i++)
            outcome_count(counts, ok && words[i] == outcome_word(first + i, number, place));
    }
}

XCCL_INLINE void exchange(const signal_mailbox_arguments *arguments, xccl_team team)
{
    xccl_round round = xccl_round_open(&arguments->mailbox, team);
    for (uint32_t i = 0; i < arguments->rounds; i++) {
        uint32_t number = arguments->first_round + i;
        for (uint32_t index = team.thread; index < arguments->words; index += team.threads) {
            uint64_t place = (uint64_t)team.block * arguments->words + index;
            if (number % 3 == 0)
                exchange_singly(&round, index, number, place, arguments->counts);
            else
                exchange_in_batches(&round, index, number, place, arguments->counts);
        }
        if (!xccl_round_advance(&round, team))
            return;
    }
}
XCCL_KERNEL(signal_mailbox_kernel, signal_mailbox_arguments, exchange);

XCCL_INLINE void share(const signal_window_arguments *arguments, xccl_team team)
{
    xccl_round round = xccl_round_open(&arguments->mailbox, team);
    outcome_count(arguments->counts,
                  xccl_window_share(&round, arguments->table, arguments->places, arguments->shape,
                                    &arguments->peers[team.block], team));
}
XCCL_KERNEL(signal_window_kernel, signal_window_arguments, share);

XCCL_INLINE bool wait_in_vain(const signal_stall_arguments *arguments, xccl_team team)
{
    const xccl_mesh_handle *mesh = &arguments->mesh;
    const xccl_memory_channel_handle *channel = &mesh->from[arguments->peer];
    uint64_t word;
    xccl_round round = xccl_round_open(&arguments->mailbox, team);
    switch (arguments->stall) {
    case SIGNAL_STALL_SEMAPHORE:
        return xccl_wait(&channel->semaphore);
    case SIGNAL_STALL_PACKET:
        return xccl_take_packets(channel, &word, 0, sizeof word, 1, 16, xccl_team_group(team, 1));
    case SIGNAL_STALL_MAILBOX:
        xccl_round_meet(&round, 0, team);
        return xccl_round_advance(&round, team);
    case SIGNAL_STALL_MESH:
        return xccl_mesh_barrier(mesh, team);
    default:
        team.blocks++; /* the block that never comes */
        return xccl_mesh_grid_barrier(mesh, team);
    }
}

XCCL_INLINE void stall(const signal_stall_arguments *arguments, xccl_team team)
{
    const xccl_memory_channel_handle *channel = &arguments->mesh.to[arguments->peer];
    outcome_count(arguments->counts, !wait_in_vain(arguments, team));
    xccl_signal(&channel->semaphore);
    xccl_signal_relaxed(&channel->semaphore);
    xccl_put_packets(channel, 0, channel->local, 8, 1, 16, team);
}
XCCL_KERNEL(signal_stall_kernel, signal_stall_arguments, stall);
