/* The structs that kernels are given, as scripts/record-abi found them. */
#include "layouts.h"

SIZE(xccl_team, 24);
OFFSET(xccl_team, thread, 0);
OFFSET(xccl_team, threads, 4);
OFFSET(xccl_team, block, 8);
OFFSET(xccl_team, blocks, 12);
OFFSET(xccl_team, host, 16);

SIZE(xccl_device_failure, 64);
OFFSET(xccl_device_failure, status, 0);
OFFSET(xccl_device_failure, activity, 4);
OFFSET(xccl_device_failure, peer, 8);
OFFSET(xccl_device_failure, reserved, 12);
OFFSET(xccl_device_failure, expected, 16);
OFFSET(xccl_device_failure, seen, 24);
OFFSET(xccl_device_failure, call, 32);
OFFSET(xccl_device_failure, label, 40);

SIZE(xccl_call_text, 64);
OFFSET(xccl_call_text, words, 0);

SIZE(xccl_status_block, 768);
OFFSET(xccl_status_block, device, 0);
OFFSET(xccl_status_block, host_status, 64);
OFFSET(xccl_status_block, reserved, 68);
OFFSET(xccl_status_block, calls, 128);
OFFSET(xccl_status_block, departed, 256);

SIZE(xccl_trace_event, 64);
OFFSET(xccl_trace_event, begin_ns, 0);
OFFSET(xccl_trace_event, end_ns, 8);
OFFSET(xccl_trace_event, value, 16);
OFFSET(xccl_trace_event, peer, 24);
OFFSET(xccl_trace_event, kind, 28);
OFFSET(xccl_trace_event, lane, 30);
OFFSET(xccl_trace_event, label, 32);

SIZE(xccl_trace_state, 32816);
OFFSET(xccl_trace_state, events, 0);
OFFSET(xccl_trace_state, dropped, 8);
OFFSET(xccl_trace_state, capacity, 16);
OFFSET(xccl_trace_state, claimed, 24);
OFFSET(xccl_trace_state, entered, 32);
OFFSET(xccl_trace_state, waits, 40);

SIZE(xccl_jitter_state, 16);
OFFSET(xccl_jitter_state, seed, 0);
OFFSET(xccl_jitter_state, draws, 8);

SIZE(xccl_context, 56);
OFFSET(xccl_context, failed, 0);
OFFSET(xccl_context, claimed, 4);
OFFSET(xccl_context, blamed, 8);
OFFSET(xccl_context, rank, 12);
OFFSET(xccl_context, timeout_ns, 16);
OFFSET(xccl_context, status, 24);
OFFSET(xccl_context, trace, 32);
OFFSET(xccl_context, jitter, 40);

SIZE(xccl_semaphore_handle, 40);
OFFSET(xccl_semaphore_handle, context, 0);
OFFSET(xccl_semaphore_handle, inbound, 8);
OFFSET(xccl_semaphore_handle, expected, 16);
OFFSET(xccl_semaphore_handle, outbound, 24);
OFFSET(xccl_semaphore_handle, peer, 32);
OFFSET(xccl_semaphore_handle, reserved, 36);

SIZE(xccl_memory_channel_handle, 72);
OFFSET(xccl_memory_channel_handle, semaphore, 0);
OFFSET(xccl_memory_channel_handle, local, 40);
OFFSET(xccl_memory_channel_handle, remote, 48);
OFFSET(xccl_memory_channel_handle, local_bytes, 56);
OFFSET(xccl_memory_channel_handle, remote_bytes, 64);

SIZE(xccl_request, 40);
OFFSET(xccl_request, kind, 0);
OFFSET(xccl_request, channel, 4);
OFFSET(xccl_request, value, 8);
OFFSET(xccl_request, remote_offset, 16);
OFFSET(xccl_request, local_offset, 24);
OFFSET(xccl_request, bytes, 32);

SIZE(xccl_fifo_slot, 64);
OFFSET(xccl_fifo_slot, body, 0);
OFFSET(xccl_fifo_slot, commit, 40);
OFFSET(xccl_fifo_slot, reserved, 48);

SIZE(xccl_fifo_handle, 48);
OFFSET(xccl_fifo_handle, context, 0);
OFFSET(xccl_fifo_handle, slots, 8);
OFFSET(xccl_fifo_handle, taken, 16);
OFFSET(xccl_fifo_handle, claimed, 24);
OFFSET(xccl_fifo_handle, taken_seen, 32);
OFFSET(xccl_fifo_handle, size, 40);

SIZE(xccl_port_channel_handle, 128);
OFFSET(xccl_port_channel_handle, semaphore, 0);
OFFSET(xccl_port_channel_handle, fifo, 40);
OFFSET(xccl_port_channel_handle, flushed, 88);
OFFSET(xccl_port_channel_handle, local, 96);
OFFSET(xccl_port_channel_handle, local_bytes, 104);
OFFSET(xccl_port_channel_handle, remote_bytes, 112);
OFFSET(xccl_port_channel_handle, number, 120);
OFFSET(xccl_port_channel_handle, inlines, 124);

SIZE(xccl_port_mesh_handle, 24);
OFFSET(xccl_port_mesh_handle, context, 0);
OFFSET(xccl_port_mesh_handle, to, 8);
OFFSET(xccl_port_mesh_handle, rank, 16);
OFFSET(xccl_port_mesh_handle, size, 20);

SIZE(xccl_pipe_shape, 16);
OFFSET(xccl_pipe_shape, lanes, 0);
OFFSET(xccl_pipe_shape, slots, 4);
OFFSET(xccl_pipe_shape, slot_bytes, 8);
OFFSET(xccl_pipe_shape, words, 12);

SIZE(xccl_pipe_handle, 80);
OFFSET(xccl_pipe_handle, context, 0);
OFFSET(xccl_pipe_handle, shape, 8);
OFFSET(xccl_pipe_handle, slots, 24);
OFFSET(xccl_pipe_handle, counts, 32);
OFFSET(xccl_pipe_handle, reports, 40);
OFFSET(xccl_pipe_handle, port, 48);
OFFSET(xccl_pipe_handle, remote_slots, 56);
OFFSET(xccl_pipe_handle, remote_reports, 64);
OFFSET(xccl_pipe_handle, peer, 72);
OFFSET(xccl_pipe_handle, reserved, 76);

SIZE(xccl_mesh_handle, 72);
OFFSET(xccl_mesh_handle, context, 0);
OFFSET(xccl_mesh_handle, to, 8);
OFFSET(xccl_mesh_handle, from, 16);
OFFSET(xccl_mesh_handle, peer_arrivals, 24);
OFFSET(xccl_mesh_handle, arrivals, 32);
OFFSET(xccl_mesh_handle, barriers, 40);
OFFSET(xccl_mesh_handle, grid, 48);
OFFSET(xccl_mesh_handle, rank, 56);
OFFSET(xccl_mesh_handle, size, 60);
OFFSET(xccl_mesh_handle, spacing, 64);
OFFSET(xccl_mesh_handle, reserved, 68);

SIZE(xccl_mailbox_handle, 552);
OFFSET(xccl_mailbox_handle, context, 0);
OFFSET(xccl_mailbox_handle, rounds, 8);
OFFSET(xccl_mailbox_handle, ranks, 16);
OFFSET(xccl_mailbox_handle, rank, 24);
OFFSET(xccl_mailbox_handle, size, 28);
OFFSET(xccl_mailbox_handle, blocks, 32);
OFFSET(xccl_mailbox_handle, words, 36);
OFFSET(xccl_mailbox_handle, inboxes, 40);

SIZE(xccl_switch_channel_handle, 104);
OFFSET(xccl_switch_channel_handle, mesh, 0);
OFFSET(xccl_switch_channel_handle, buffers, 72);
OFFSET(xccl_switch_channel_handle, multicast, 80);
OFFSET(xccl_switch_channel_handle, bytes, 88);
OFFSET(xccl_switch_channel_handle, phase, 96);
OFFSET(xccl_switch_channel_handle, reserved, 100);

SIZE(xccl_window_place, 16);
OFFSET(xccl_window_place, offset, 0);
OFFSET(xccl_window_place, slot, 8);
OFFSET(xccl_window_place, serial, 12);

SIZE(xccl_window_table, 134152);
OFFSET(xccl_window_table, retired, 0);
OFFSET(xccl_window_table, serials, 8);
OFFSET(xccl_window_table, views, 1032);
OFFSET(xccl_window_table, switches, 132104);

SIZE(xccl_launch_handle, 16);
OFFSET(xccl_launch_handle, ended, 0);
OFFSET(xccl_launch_handle, next_early, 8);
OFFSET(xccl_launch_handle, reserved, 12);
