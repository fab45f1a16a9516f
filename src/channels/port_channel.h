/* A port channel whose handle is needed before the peer has come. */
#ifndef XCCL_CHANNELS_PORT_CHANNEL_H
#define XCCL_CHANNELS_PORT_CHANNEL_H

#include <xccl/port_channel.h>

/* Waits for nobody. The channel is on the default proxy, expects a remote memory as large as
 * `local`, and cannot wait for signals. The caller holds it, and releases it either way. */
xccl_status xccl_port_channel_reserve(xccl_semaphore *semaphore, xccl_memory *local,
                                      xccl_port_channel **out);

/* Kernels must post nothing before this. It makes no CUDA call for host memory on another host. */
xccl_status xccl_port_channel_bind(xccl_port_channel *channel, xccl_memory *remote);

#endif
