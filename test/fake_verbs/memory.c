/* Memory regions, and the moving of bytes between them. */
#include "card.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct region {
    struct ibv_mr verbs;
    int access;
    bool on_gpu;
    bool is_dma_buf; /* the CPU does not reach it */
    LIST_ENTRY(region) link;
} region;

typedef struct delayed_write {
    const region *target;
    void *to;
    size_t bytes;
    STAILQ_ENTRY(delayed_write) link;
    uint8_t data[];
} delayed_write;

static LIST_HEAD(, region) regions;
static STAILQ_HEAD(, delayed_write) delayed = STAILQ_HEAD_INITIALIZER(delayed);
static uint32_t last_key;

static struct ibv_mr *refuse(int error)
{
    errno = error;
    return NULL;
}

static struct ibv_mr *add_region(void *pointer, size_t bytes, int access, bool is_dma_buf)
{
    region *self = fake_allocate(sizeof *self);
    pthread_mutex_lock(&fake_lock);
    last_key++;
    *self =
        (region){.verbs = {.addr = pointer, .length = bytes, .lkey = last_key, .rkey = last_key},
                 .access = access,
                 .on_gpu = is_dma_buf || access & IBV_ACCESS_REMOTE_READ,
                 .is_dma_buf = is_dma_buf};
    LIST_INSERT_HEAD(&regions, self, link);
    fake_verbs.registrations++;
    pthread_mutex_unlock(&fake_lock);
    return &self->verbs;
}

/* A bare system call, since ThreadSanitizer would take this probe for a use of the byte. */
static bool cpu_reaches(const void *pointer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        abort();
    bool reaches = syscall(SYS_write, ends[1], pointer, (size_t)1) == 1;
    close(ends[0]);
    close(ends[1]);
    return reaches;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    (void)pd;
    if (fake_verbs.most_locked_bytes && length > fake_verbs.most_locked_bytes)
        return refuse(ENOMEM);
    if (!cpu_reaches(addr) || (fake_verbs.refuses_gpu_memory && access & IBV_ACCESS_REMOTE_READ))
        return refuse(EFAULT);
    return add_region(addr, length, access, false);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    (void)pd;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (fcntl(fd, F_GETFD) < 0 || offset % page != iova % page)
        return refuse(EINVAL);
    if (fake_verbs.refuses_gpu_memory || !fake_gpu_start())
        return refuse(EOPNOTSUPP);
    return add_region((void *)(uintptr_t)iova, length, access, true);
}

static void copy(const region *side, void *to, const void *from, size_t bytes)
{
    if (side && side->is_dma_buf) {
        fake_gpu_copy(to, from, bytes);
        return;
    }
    /* Kernels and threads poll this memory, so words land whole, and after what came before. */
    size_t done = 0;
    for (uint64_t word; (uintptr_t)to % sizeof word == 0 && done + sizeof word <= bytes;
         done += sizeof word) {
        memcpy(&word, (const uint8_t *)from + done, sizeof word);
        __atomic_store_n((uint64_t *)to + done / sizeof word, word, __ATOMIC_RELEASE);
    }
    for (; done < bytes; done++)
        __atomic_store_n((uint8_t *)to + done, ((const uint8_t *)from)[done], __ATOMIC_RELEASE);
}

static void land_delayed_writes(void)
{
    for (delayed_write *write; (write = STAILQ_FIRST(&delayed)); free(write)) {
        STAILQ_REMOVE_HEAD(&delayed, link);
        copy(write->target, write->to, write->data, write->bytes);
    }
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    region *self = (region *)mr;
    pthread_mutex_lock(&fake_lock);
    if (self->on_gpu)
        land_delayed_writes();
    LIST_REMOVE(self, link);
    fake_verbs.registrations--;
    pthread_mutex_unlock(&fake_lock);
    free(self);
    return 0;
}

static const region *find(uint32_t key, uint64_t address, size_t bytes, int access)
{
    const region *self = LIST_FIRST(&regions);
    while (self && self->verbs.lkey != key)
        self = LIST_NEXT(self, link);
    if (!self || (self->access & access) != access)
        return NULL;
    uint64_t offset = address - (uintptr_t)self->verbs.addr;
    return offset <= self->verbs.length && bytes <= self->verbs.length - offset ? self : NULL;
}

static void put(const region *source, const void *from, const region *target, void *to,
                size_t bytes)
{
    delayed_write *write = fake_allocate(sizeof *write + bytes);
    *write = (delayed_write){.target = target, .to = to, .bytes = bytes};
    copy(source, write->data, from, bytes);
    if (target->on_gpu) {
        fake_verbs.gpu_bytes += bytes;
        write->data[bytes / 2] ^= fake_verbs.corrupts_gpu_memory;
        STAILQ_INSERT_TAIL(&delayed, write, link);
        if (!fake_verbs.delays_gpu_writes)
            land_delayed_writes();
    } else {
        copy(target, to, write->data, bytes);
        free(write);
    }
}

static void fetch(const region *target, void *word, uint64_t added, void *sink, size_t bytes)
{
    if (target->on_gpu)
        land_delayed_writes();
    copy(target, sink, word, bytes);
    if (!added)
        return;
    uint64_t sum = *(uint64_t *)sink + added;
    copy(target, word, &sum, sizeof sum);
}

enum ibv_wc_status fake_transfer(const struct ibv_send_wr *request, const struct ibv_sge *local,
                                 const void *inline_data)
{
    bool adds = request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    bool fetches = adds || request->opcode == IBV_WR_RDMA_READ;
    uint64_t address = adds ? request->wr.atomic.remote_addr : request->wr.rdma.remote_addr;
    int access = adds      ? IBV_ACCESS_REMOTE_ATOMIC
                 : fetches ? IBV_ACCESS_REMOTE_READ
                           : IBV_ACCESS_REMOTE_WRITE;
    const region *near = inline_data ? NULL
                                     : find(local->lkey, local->addr, local->length,
                                            fetches ? IBV_ACCESS_LOCAL_WRITE : 0);
    const region *far = find(adds ? request->wr.atomic.rkey : request->wr.rdma.rkey, address,
                             local->length, access);
    if (local->length > FAKE_MOST_MESSAGE_BYTES)
        return IBV_WC_LOC_LEN_ERR;
    if (!near && !inline_data)
        return IBV_WC_LOC_PROT_ERR;
    if (!far)
        return IBV_WC_REM_ACCESS_ERR;
    void *mine = (void *)(uintptr_t)local->addr;
    void *theirs = (void *)(uintptr_t)address;
    if (fetches)
        fetch(far, theirs, adds ? request->wr.atomic.compare_add : 0, mine, local->length);
    else
        put(near, inline_data ? inline_data : mine, far, theirs, local->length);
    return IBV_WC_SUCCESS;
}
