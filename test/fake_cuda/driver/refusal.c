#include "refusal.h"

#include "controls.h"

#include <string.h>

static _Thread_local const char *refused;
static _Thread_local int passes_left;

FAKE_EXPORT fake_gpus_refuse_call fake_gpus_refuse;

void fake_gpus_refuse(const char *name, int passes)
{
    refused = name;
    passes_left = passes;
}

CUresult fake_refusal(const char *name)
{
    if (!refused || strcmp(refused, name) != 0 || passes_left-- > 0)
        return CUDA_SUCCESS;
    refused = NULL;
    return CUDA_ERROR_UNKNOWN;
}
