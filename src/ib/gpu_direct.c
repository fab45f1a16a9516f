#include "ib/gpu_direct.h"

#include "ib/queue_pair.h"
#include "runtime/rdma.h"

#include <xccl/nic.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 256, TEST_SLOTS = 4, ADDED = 5 };
static const double test_seconds = 5;

/* Lies both in host memory and on the GPU. */
typedef struct sample {
    uint64_t upward[WORDS]; /* the NIC carries these to the GPU */
    uint64_t downward[WORDS];
    uint64_t counter;
} sample;

struct ibv_mr *xccl_ib_gpu_lock(const xccl_ib_nic *nic, xccl_device *device, unsigned ways,
                                void *pointer, size_t bytes, int access)
{
    if (!ways || !xccl_rdma_can_lock(device, pointer))
        return NULL;
    struct ibv_mr *locked = NULL;
    uint64_t offset = 0;
    int descriptor =
        ways & XCCL_IB_BY_DMA_BUF ? xccl_rdma_export(device, pointer, bytes, &offset) : -1;
    if (descriptor >= 0) {
        locked = nic->verbs.ibv_reg_dmabuf_mr(nic->domain, offset, bytes, (uintptr_t)pointer,
                                              descriptor, access);
        close(descriptor);
    }
    if (!locked && ways & XCCL_IB_BY_PEER_MEMORY)
        locked = nic->verbs.ibv_reg_mr(nic->domain, pointer, bytes, access);
    return locked;
}

/* Over a queue pair that is connected to itself. */
static xccl_status exchange(const xccl_ib_nic *nic, sample *host, const struct ibv_mr *host_locked,
                            sample *gpu, const struct ibv_mr *gpu_locked)
{
    xccl_ib_spot sink = xccl_ib_local_spot(host_locked, &host->counter);
    const xccl_ib_request requests[TEST_SLOTS] = {
        {.opcode = IBV_WR_RDMA_WRITE,
         .local = xccl_ib_local_spot(host_locked, host->upward),
         .remote = xccl_ib_remote_spot(gpu_locked, gpu->upward),
         .bytes = sizeof host->upward},
        {.opcode = IBV_WR_RDMA_WRITE,
         .local = xccl_ib_local_spot(gpu_locked, gpu->downward),
         .remote = xccl_ib_remote_spot(host_locked, host->downward),
         .bytes = sizeof host->downward},
        {.opcode = nic->has_atomics ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_READ,
         .local = sink,
         .remote = xccl_ib_remote_spot(gpu_locked, &gpu->counter),
         .bytes = sizeof host->counter,
         .operand = ADDED},
        {.opcode = IBV_WR_RDMA_READ,
         .local = sink,
         .remote = xccl_ib_remote_spot(gpu_locked, &gpu->counter),
         .bytes = sizeof host->counter,
         .is_fenced = true}};
    xccl_ib_pair pair;
    xccl_status status = xccl_ib_pair_open(nic, -1, TEST_SLOTS, NULL, 0, &pair);
    if (status == XCCL_OK)
        status = xccl_ib_pair_connect(&pair, &nic->address, pair.verbs_pair->qp_num);
    for (int i = 0; status == XCCL_OK && i < TEST_SLOTS; i++)
        xccl_ib_pair_stage(&pair, &requests[i]);
    if (status == XCCL_OK)
        status = xccl_ib_pair_drain(&pair, test_seconds);
    xccl_ib_pair_close(&pair);
    return status;
}

static bool gives_known_answer(const xccl_ib_nic *nic, xccl_device *device, unsigned way,
                               sample *gpu)
{
    sample answer = {.counter = nic->has_atomics ? ADDED : 0};
    sample host = {0};
    sample staged = {0};
    for (uint64_t i = 0; i < WORDS; i++) {
        answer.upward[i] = host.upward[i] = (i + 1) * 0x9e3779b97f4a7c15;
        answer.downward[i] = staged.downward[i] = ~host.upward[i];
    }
    struct ibv_mr *host_locked = NULL;
    struct ibv_mr *gpu_locked =
        xccl_ib_gpu_lock(nic, device, way, gpu, sizeof *gpu, xccl_ib_gpu_target_access(nic));
    bool has_run = gpu_locked && xccl_memcpy(device, gpu, &staged, sizeof staged) == XCCL_OK &&
                   xccl_ib_lock(nic, &host, sizeof host, xccl_ib_target_access(nic),
                                &host_locked) == XCCL_OK &&
                   exchange(nic, &host, host_locked, gpu, gpu_locked) == XCCL_OK &&
                   xccl_memcpy(device, &staged, gpu, sizeof staged) == XCCL_OK;
    xccl_ib_unlock(nic, host_locked);
    xccl_ib_unlock(nic, gpu_locked);
    bool is_right = has_run && memcmp(&host, &answer, sizeof answer) == 0 &&
                    memcmp(&staged, &answer, sizeof answer) == 0;
    xccl_log(gpu_locked && !is_right ? XCCL_LOG_WARN : XCCL_LOG_INFO, "GPUDirect by %s on %s: %s",
             way == XCCL_IB_BY_DMA_BUF ? "dma-buf" : "peer memory", nic->name,
             is_right      ? "passed its test"
             : has_run     ? "gave a wrong answer in its test"
             : !gpu_locked ? "not offered"
                           : xccl_last_error());
    return is_right;
}

unsigned xccl_ib_gpu_test(const xccl_ib_nic *nic, xccl_device *device)
{
    void *gpu = NULL;
    if (xccl_alloc(device, sizeof(sample), &gpu) != XCCL_OK)
        return 0;
    unsigned ways = 0;
    for (unsigned way = XCCL_IB_BY_DMA_BUF; way <= XCCL_IB_BY_PEER_MEMORY; way *= 2)
        if (gives_known_answer(nic, device, way, gpu))
            ways |= way;
    (void)xccl_free(gpu);
    return ways;
}

static const char *find_obstacle(const xccl_ib_nic *nic, xccl_device *device)
{
    if (xccl_device_get_info(device)->backend != XCCL_BACKEND_CUDA)
        return "the device is no GPU";
    if (nic->options.stage != XCCL_IB_STAGE_AUTO)
        return "XCCL_IB_STAGE turns it off";
    if (!xccl_ib_gpu_test(nic, device))
        return "neither dma-buf nor peer memory passed the test";
    return xccl_rdma_keeps_order(device) ? NULL
                                         : "the GPU does not promise that writes keep their order";
}

xccl_status xccl_gpu_direct_probe(xccl_device *device)
{
    if (!device)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "xccl_gpu_direct_probe: device must not be NULL");
    xccl_ib_nic *nic = NULL;
    xccl_status status = xccl_ib_nic_open(device, &nic);
    if (status != XCCL_OK)
        return status;
    const char *obstacle = find_obstacle(nic, device);
    xccl_ib_nic_close(nic);
    return obstacle ? xccl_fail(XCCL_UNSUPPORTED, "%s", obstacle) : XCCL_OK;
}
