#include "platform/call_text.h"

#include "platform/error.h"

#include <xccl/algorithm.h>
#include <xccl/dtype.h>
#include <xccl/report.h>
#include <xccl/struct_size.h>

#include <inttypes.h>
#include <stdio.h>

const char *xccl_collective_name(xccl_collective collective)
{
    static const char *const names[] = {
        [XCCL_ALLREDUCE] = "allreduce", [XCCL_ALLTOALL] = "alltoall",
        [XCCL_ALLGATHER] = "allgather", [XCCL_REDUCE_SCATTER] = "reduce_scatter",
        [XCCL_BROADCAST] = "broadcast", [XCCL_REDUCE] = "reduce",
        [XCCL_GATHER] = "gather",       [XCCL_SCATTER] = "scatter",
        [XCCL_BARRIER] = "barrier",     [XCCL_SEND] = "send",
        [XCCL_RECV] = "recv",           [XCCL_ALLTOALLV] = "alltoallv",
    };
    return (size_t)collective < sizeof names / sizeof *names ? names[collective] : NULL;
}

xccl_status xccl_call_note_describe(const xccl_call_note *note, char *text, size_t capacity)
{
    xccl_call_note copy;
    xccl_status status = xccl_struct_read("xccl_call_note", note, &copy, sizeof copy);
    if (status != XCCL_OK)
        return status;
    if (!copy.name || !text)
        return xccl_fail_null(__func__, text ? "the note or its name" : "text");
    const char *dtype = copy.dtype < 0 ? NULL : xccl_dtype_name((xccl_dtype)copy.dtype);
    const char *op = copy.op < 0 ? NULL : xccl_op_name((xccl_op)copy.op);
    char elements[48] = "";
    char rank[24] = "";
    if (dtype)
        snprintf(elements, sizeof elements, " of %" PRIu64 " %s", copy.count, dtype);
    if (copy.root >= 0)
        snprintf(rank, sizeof rank, ", root %d", (int)copy.root);
    else if (copy.peer >= 0)
        snprintf(rank, sizeof rank, ", peer %d", (int)copy.peer);
    snprintf(text, capacity, "%s%s%s%s%s", copy.name, elements, op ? ", " : "", op ? op : "", rank);
    return XCCL_OK;
}

xccl_call_text xccl_signature_text(const xccl_call_signature *signature)
{
    xccl_collective collective = (xccl_collective)signature->call.collective;
    const char *name =
        collective == XCCL_ALLTOALLV ? "alltoallv in rows" : xccl_collective_name(collective);
    xccl_call_note note = {.struct_size = sizeof note,
                           .name = name ? name : "an unknown collective",
                           .count = signature->call.count,
                           .dtype = (int32_t)signature->call.dtype,
                           .op = (int32_t)signature->call.op,
                           .root = signature->call.root,
                           .peer = XCCL_NOT_APPLICABLE};
    xccl_call_text text = {{0}};
    xccl_call_note_describe(&note, (char *)text.words, sizeof text);
    return text;
}
