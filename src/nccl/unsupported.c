/* The rest of what NCCL exports, up to 2.30. Without these, a preloaded program would hand our
 * communicator to the real library. They read no argument, so they declare none. */
#include "group.h"

static xccl_status refuse(const char *function)
{
    return xccl_fail(XCCL_INVALID_USAGE,
                     "xccl does not offer %s; a program that needs it must run on NCCL", function);
}

/* `answer` is what the function returns after it has set the message. */
#define NOT_OFFERED(type, name, answer)  \
    type name(void);                     \
    type name(void)                      \
    {                                    \
        xccl_nccl_result(refuse(#name)); \
        return answer;                   \
    }                                    \
    type name(void)

NOT_OFFERED(ncclResult_t, ncclCommGetUniqueId, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclCommGrow, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclCommMemStats, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclCommResume, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclCommSuspend, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclDevCommCreate, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclDevCommDestroy, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGetLsaDevicePointer, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGetLsaMultimemDevicePointer, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGetMultimemDevicePointer, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGetPeerDevicePointer, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGinBarrierCreateRequirement, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGinInboxA2ACreateRequirement, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclGinOutboxCreateRequirement, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclLLA2ACreateRequirement, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclLsaBarrierCreateRequirement, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamBind, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGet, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetAllParameterKeys, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetI8, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetI16, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetI32, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetI64, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetParameter, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetStr, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetU8, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetU16, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetU32, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclParamGetU64, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclPutSignal, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclSignal, ncclInvalidUsage);
NOT_OFFERED(ncclResult_t, ncclWaitSignal, ncclInvalidUsage);

/* These have no way to return an error. */
typedef struct team {
    int size;
    int rank;
    int stride;
} team;

NOT_OFFERED(team, ncclTeamWorld, (team){0});
NOT_OFFERED(team, ncclTeamLsa, (team){0});
NOT_OFFERED(team, ncclTeamRail, (team){0});
NOT_OFFERED(int, ncclTeamRankToWorld, -1);
NOT_OFFERED(int, ncclTeamRankToLsa, -1);
NOT_OFFERED(int, ncclLLA2ACalcSlots, 0);
NOT_OFFERED(void, ncclParamDumpAll, );
NOT_OFFERED(void, ncclResetDebugInit, );
NOT_OFFERED(void, ncclResetDebugInitInternal, );

/* It still ends the group, whose calls do not run. */
ncclResult_t ncclGroupSimulateEnd(void);
ncclResult_t ncclGroupSimulateEnd(void)
{
    xccl_nccl_group_result(refuse(__func__));
    ncclGroupEnd();
    return ncclInvalidUsage;
}
