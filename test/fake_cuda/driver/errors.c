/* The names and texts of the results that the fake gives. */
#include "entry.h"

#define ERROR(name) CUDA_ERROR_##name, "CUDA_ERROR_" #name

static const struct row {
    CUresult result;
    const char *name;
    const char *text;
} rows[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {ERROR(INVALID_VALUE), "invalid argument"},
    {ERROR(OUT_OF_MEMORY), "out of memory"},
    {ERROR(NOT_INITIALIZED), "the driver is not started"},
    {ERROR(NO_DEVICE), "no GPU is visible"},
    {ERROR(INVALID_DEVICE), "invalid device"},
    {ERROR(INVALID_IMAGE), "not a fat binary"},
    {ERROR(INVALID_CONTEXT), "invalid context"},
    {ERROR(PEER_ACCESS_UNSUPPORTED), "no peer access between these GPUs"},
    {ERROR(INVALID_HANDLE), "invalid handle"},
    {ERROR(ILLEGAL_STATE), "not allowed in this state"},
    {ERROR(NOT_FOUND), "no such symbol"},
    {ERROR(NOT_READY), "not ready"},
    {ERROR(ILLEGAL_ADDRESS), "a kernel used an illegal address"},
    {ERROR(PEER_ACCESS_ALREADY_ENABLED), "peer access is already enabled"},
    {ERROR(CONTEXT_IS_DESTROYED), "the context is destroyed"},
    {ERROR(HOST_MEMORY_ALREADY_REGISTERED), "the memory is already registered"},
    {ERROR(HOST_MEMORY_NOT_REGISTERED), "the memory is not registered"},
    {ERROR(ILLEGAL_INSTRUCTION), "a kernel used an atomic that its link lacks"},
    {ERROR(MISALIGNED_ADDRESS), "a kernel used a misaligned address"},
    {ERROR(NOT_PERMITTED), "not permitted"},
    {ERROR(NOT_SUPPORTED), "not supported"},
    {ERROR(STREAM_CAPTURE_UNSUPPORTED), "not permitted during a capture"},
    {ERROR(STREAM_CAPTURE_INVALIDATED), "an earlier error spoiled the capture"},
    {ERROR(STREAM_CAPTURE_MERGE), "two captures would merge"},
    {ERROR(STREAM_CAPTURE_UNMATCHED), "the capture began on another stream"},
    {ERROR(STREAM_CAPTURE_UNJOINED), "a stream has not joined the capture's first"},
    {ERROR(STREAM_CAPTURE_ISOLATION), "a capture would depend on work outside it"},
    {ERROR(STREAM_CAPTURE_IMPLICIT), "the null stream would depend on a capture"},
    {ERROR(CAPTURED_EVENT), "the event was last recorded in a capture"},
    {ERROR(STREAM_CAPTURE_WRONG_THREAD), "another thread began the capture"},
    {ERROR(UNKNOWN), "refused as the test asked"},
    {0},
};

static const struct row *row_of(CUresult result)
{
    const struct row *row = rows;
    while (row->name && row->result != result)
        row++;
    return row;
}

CUresult fake_GetErrorName(CUresult result, const char **out)
{
    *out = row_of(result)->name;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult fake_GetErrorString(CUresult result, const char **out)
{
    *out = row_of(result)->text;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
