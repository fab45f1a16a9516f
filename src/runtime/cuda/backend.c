/* The cuda backend: the driver API, found at run time. */
#include "runtime/backend.h"

#include "runtime/cuda/copier.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/multicast.h"
#include "runtime/cuda/rdma.h"
#include "runtime/cuda/retire.h"
#include "runtime/cuda/share.h"
#include "runtime/cuda/stream.h"

const xccl_backend_table xccl_cuda_backend = {
    .count_devices = xccl_cuda_count_devices,
    .current_device = xccl_cuda_current_device,
    .open_device = xccl_cuda_open_device,
    .close_device = xccl_cuda_close_device,
    .catch_up = xccl_cuda_catch_up,
    .free_bytes = xccl_cuda_free_bytes,
    .reaches = xccl_cuda_reaches,
    .allocate = xccl_cuda_allocate,
    .unmap = xccl_cuda_unmap,
    .locate = xccl_cuda_locate,
    .identify = xccl_cuda_identify,
    .copy = xccl_cuda_copy,
    .fill = xccl_cuda_fill,
    .describe = xccl_cuda_describe,
    .export_chunks = xccl_cuda_export_chunks,
    .export_to_fabric = xccl_cuda_export_to_fabric,
    .has_atomics_with = xccl_cuda_has_atomics_with,
    .check_importable = xccl_cuda_check_importable,
    .map = xccl_cuda_map,
    .grant_access = xccl_cuda_grant_access,
    .open_to_peers = xccl_cuda_open_to_peers,
    .multicast = xccl_cuda_multicast,
    .rdma_can_lock = xccl_cuda_rdma_can_lock,
    .rdma_export = xccl_cuda_rdma_export,
    .rdma_keeps_order = xccl_cuda_rdma_keeps_order,
    .load_kernel = xccl_cuda_load_kernel,
    .unload_kernel = xccl_cuda_unload_kernel,
    .resident_blocks = xccl_cuda_resident_blocks,
    .launch = xccl_cuda_launch,
    .order_state_bytes = sizeof(xccl_order_tails),
    .finish_order = xccl_cuda_finish_order,
    .order_is_idle = xccl_cuda_order_is_idle,
    .create_stream = xccl_cuda_create_stream,
    .destroy_stream = xccl_cuda_destroy_stream,
    .synchronize = xccl_cuda_synchronize,
    .stream_is_idle = xccl_cuda_stream_is_idle,
    .synchronize_all = xccl_cuda_synchronize_all,
    .queue_copy = xccl_cuda_queue_copy,
    .destroy_timer = xccl_cuda_destroy_timer,
    .start_timer = xccl_cuda_start_timer,
    .stop_timer = xccl_cuda_stop_timer,
    .begin_graph = xccl_cuda_begin_graph,
    .end_graph = xccl_cuda_end_graph,
    .launch_graph = xccl_cuda_launch_graph,
    .destroy_graph = xccl_cuda_destroy_graph,
    .prepare_copies = xccl_cuda_prepare_copies,
    .create_copier = xccl_cuda_create_copier,
    .destroy_copier = xccl_cuda_destroy_copier,
    .copier_copy = xccl_cuda_copier_copy,
    .copier_write_word = xccl_cuda_copier_write_word,
    .copier_add = xccl_cuda_copier_add,
    .copier_mark = xccl_cuda_copier_mark,
    .copier_poll = xccl_cuda_copier_poll,
};
