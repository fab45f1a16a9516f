/* One kernel for each call that synchronises with a peer; scope_test.sh reads their PTX. */
#include <xccl/device/all.h>

#define PROBE(name, call)                                                                       \
    extern "C" __global__ void name(const xccl_mesh_handle *mesh, xccl_round *round,            \
                                    const xccl_memory_channel_handle *channel, uint64_t *words, \
                                    xccl_team team)                                             \
    {                                                                                           \
        call;                                                                                   \
    }

PROBE(send, xccl_signal(&channel->semaphore))
PROBE(send_relaxed, xccl_signal_relaxed(&channel->semaphore))
PROBE(await, xccl_wait(&channel->semaphore))
PROBE(await_relaxed, xccl_wait_relaxed(&channel->semaphore))
PROBE(try_once, xccl_poll(&channel->semaphore))
PROBE(put_packets8, xccl_put_packets(channel, 0, words, 64, 1, 8, team))
PROBE(put_packets16, xccl_put_packets(channel, 0, words, 64, 1, 16, team))
PROBE(take_packets8, xccl_take_packets(channel, words, 0, 64, 1, 8, team))
PROBE(take_packets16, xccl_take_packets(channel, words, 0, 64, 1, 16, team))
PROBE(packet_wait_all, xccl_packet16_wait_all(mesh->context, 4, (const int32_t *)channel,
                                              (const xccl_vector *const *)round, 1, words))
PROBE(mesh_arrive, xccl_mesh_arrive(mesh, team))
PROBE(mesh_await, xccl_mesh_await(mesh, team))
PROBE(mesh_await_peer, xccl_mesh_await_peer(mesh, 1, *words, team))
PROBE(round_send, xccl_round_send(round, 1, 0, *words))
PROBE(round_send_all, xccl_round_send_all(round, 0, *words))
PROBE(round_receive, *words = xccl_round_receive(round, 1, 0))
PROBE(round_receive_batch, xccl_round_receive_batch(round, 0, XCCL_BATCH, 0, 0, words))
PROBE(window_share,
      xccl_window_share(round, (const xccl_window_table *)mesh, (const xccl_window_place *)channel,
                        0, (xccl_window_peers *)words, team))
PROBE(lane_room, *words = xccl_lane_has_room((const xccl_lane *)mesh))
PROBE(lane_arrival, xccl_lane_has_arrived((const xccl_lane *)mesh, words))
PROBE(lane_put_word, xccl_lane_put_word((const xccl_lane *)mesh, 0, *words))
PROBE(lane_take_word, xccl_lane_take_word((const xccl_lane *)mesh, 0, words))
PROBE(lane_announce, xccl_lane_announce_words((const xccl_lane *)mesh, *words))
PROBE(lane_await_words, xccl_lane_await_words((const xccl_lane *)mesh, words))
PROBE(lane_commit, xccl_lane_commit((const xccl_lane *)mesh, 16, 0))
PROBE(lane_release, xccl_lane_release((const xccl_lane *)mesh))
PROBE(lane_release_words, xccl_lane_release_words((const xccl_lane *)mesh))
PROBE(grid_barrier, xccl_mesh_grid_barrier(mesh, team))

#define SWITCH ((const xccl_switch_channel_handle *)mesh)
#define ANY_REDUCTION xccl_reduction_any((xccl_dtype)words[0], (xccl_op)words[1], 1)
PROBE(switch_load, xccl_store_vector(words, xccl_switch_load_reduce(SWITCH, ANY_REDUCTION, 0)))
PROBE(switch_store, xccl_switch_store(SWITCH, 0, xccl_load_vector(words)))
PROBE(switch_reduce_into,
      xccl_switch_reduce_into(SWITCH, ANY_REDUCTION, 0, xccl_load_vector(words)))
PROBE(switch_barrier, xccl_switch_barrier(SWITCH, team))
PROBE(bulk_put,
      xccl_bulk bulk = xccl_bulk_open(mesh->context, xccl_shared_memory(team), 1024, 4, team);
      xccl_bulk_put(&bulk, channel, 0, 0, *words, team); xccl_bulk_close(&bulk))
PROBE(bulk_steps,
      xccl_bulk bulk = xccl_bulk_open(mesh->context, xccl_shared_memory(team), 1024, 2, team);
      xccl_bulk_load(&bulk, 0, words, 64); xccl_bulk_await(&bulk, 0);
      xccl_bulk_store(&bulk, words, 0, 64); xccl_bulk_flush())
PROBE(port_put, xccl_port_put((const xccl_port_channel_handle *)channel, 0, 0, 8))
PROBE(port_flush, xccl_port_flush((const xccl_port_channel_handle *)channel))
