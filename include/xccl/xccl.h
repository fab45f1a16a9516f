/* The whole host API. Kernels include xccl/device/all.h.
 *
 * Unless its comment says otherwise, a call involves no other rank, keeps none of the pointers that
 * it is given, and is made by one thread at a time for each communicator. An object made on a
 * communicator is the caller's to destroy, and goes with the communicator at the latest. Names that
 * start with xccl_ or XCCL_ are xccl's. docs/compatibility.md says what later releases keep. */
#ifndef XCCL_XCCL_H
#define XCCL_XCCL_H

#include <xccl/algorithm.h>
#include <xccl/bootstrap.h>
#include <xccl/collectives.h>
#include <xccl/comm.h>
#include <xccl/connection.h>
#include <xccl/device.h>
#include <xccl/dtype.h>
#include <xccl/error.h>
#include <xccl/exchange.h>
#include <xccl/handles.h>
#include <xccl/kernel.h>
#include <xccl/mailbox.h>
#include <xccl/memory.h>
#include <xccl/memory_channel.h>
#include <xccl/mesh.h>
#include <xccl/nic.h>
#include <xccl/pipe.h>
#include <xccl/plan.h>
#include <xccl/port_channel.h>
#include <xccl/proxy.h>
#include <xccl/report.h>
#include <xccl/semaphore.h>
#include <xccl/settings.h>
#include <xccl/stream.h>
#include <xccl/struct_size.h>
#include <xccl/switch_channel.h>
#include <xccl/trace.h>
#include <xccl/tuning.h>
#include <xccl/types.h>
#include <xccl/version.h>
#include <xccl/window.h>

#endif
