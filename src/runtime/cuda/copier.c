/* A copier is a stream in the copy context, and for memory that belongs to the application's
 * context, a stream there. What touches only host memory is done by a CPU, since a GPU's atomics
 * are not atomic there: at once if the streams are idle, else by the driver's thread in its turn.
 */
#include "runtime/cuda/copier.h"

#include "runtime/cuda/copy_context.h"
#include "runtime/cuda/counter_kernel.h"

#include <stdlib.h>
#include <string.h>

enum { POLLS_BETWEEN_QUERIES = 4096 };

/* A stream, made on first need. */
typedef struct track {
    xccl_device *device;
    CUstream stream;
    xccl_kernel *adder;
} track;

typedef struct engine {
    xccl_gpu *gpu;
    track shared; /* in the application's context */
    track own;
    track *current; /* which took the latest operation; NULL before the first */
    uint64_t *done; /* pinned: the streams store each ticket as they get there */
    xccl_ticket marked;
    bool unmarked_work;
    uint32_t polls;
} engine;

/* Who can touch some memory. A later one can do the work of those before it. */
typedef enum reach { ANY_CPU, ANY_CONTEXT, OWNING_CONTEXT, MANAGED } reach;

/* A copy where `from` is set, else a store or an add. */
typedef struct operation {
    void *to;
    const void *from;
    uint64_t amount;
    bool add;
    bool is_narrow; /* a store of 4 bytes */
} operation;

/* Memory from cuMemCreate or a pool has no context. */
static reach reach_of(const void *pointer)
{
    unsigned type = 0;
    unsigned managed = 0;
    CUcontext owner = NULL;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_CONTEXT};
    void *values[] = {&type, &managed, (void *)&owner};
    if (!pointer ||
        xccl_cu.PointerGetAttributes(sizeof values / sizeof *values, attributes, values,
                                     xccl_cu_address(pointer)) != CUDA_SUCCESS ||
        (type != CU_MEMORYTYPE_DEVICE && !managed))
        return ANY_CPU;
    if (managed)
        return MANAGED;
    return owner ? OWNING_CONTEXT : ANY_CONTEXT;
}

bool xccl_cuda_prepare_copies(xccl_device *device, const void *pointer)
{
    xccl_visit visit = xccl_gpu_enter(xccl_gpu_of(device));
    reach needed = reach_of(pointer);
    (void)xccl_gpu_leave(&visit);
    return needed == ANY_CPU ||
           (needed == ANY_CONTEXT && xccl_copy_context(xccl_gpu_of(device)) != device);
}

xccl_status xccl_cuda_create_copier(xccl_copier *copier)
{
    engine *self = calloc(1, sizeof *self);
    if (!self)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a copier");
    void *done = NULL;
    xccl_status status = xccl_alloc_host(copier->device, sizeof *self->done, &done);
    if (status != XCCL_OK) {
        free(self);
        return status;
    }
    self->gpu = xccl_gpu_of(copier->device);
    self->done = done;
    copier->state = self;
    return XCCL_OK;
}

static void close_track(const track *way)
{
    if (way->stream) {
        (void)xccl_stream_synchronize(way->device, way->stream);
        (void)xccl_stream_destroy(way->device, way->stream);
    }
    xccl_kernel_unload(way->adder);
}

void xccl_cuda_destroy_copier(xccl_copier *copier)
{
    engine *self = copier->state;
    close_track(&self->own);
    close_track(&self->shared);
    (void)xccl_free(self->done);
    free(self);
}

/* Enters the context of the current track. */
static xccl_visit enter(const engine *self)
{
    return xccl_gpu_enter_relaxed(self->current ? xccl_gpu_of(self->current->device) : self->gpu);
}

static xccl_status mark(engine *self)
{
    if (!self->unmarked_work)
        return XCCL_OK;
    xccl_visit visit = enter(self);
    if (visit.status == XCCL_OK)
        visit.status =
            XCCL_CU(StreamWriteValue64, self->current->stream, xccl_cu_address(self->done),
                    self->marked + 1, CU_STREAM_WRITE_VALUE_DEFAULT);
    if (xccl_gpu_leave(&visit) != XCCL_OK)
        return visit.status;
    self->marked++;
    self->unmarked_work = false;
    return XCCL_OK;
}

static bool has_reached(const engine *self, xccl_ticket ticket)
{
    /* Pairs with the fence that the stream puts before its store. */
    return __atomic_load_n(self->done, __ATOMIC_ACQUIRE) >= ticket;
}

static bool is_idle(engine *self)
{
    if (!self->unmarked_work)
        return has_reached(self, self->marked);
    self->unmarked_work = xccl_cu.StreamQuery(self->current->stream) != CUDA_SUCCESS;
    return !self->unmarked_work;
}

static void perform(const operation *work)
{
    if (work->from)
        memmove(work->to, work->from, work->amount);
    else if (work->is_narrow)
        memcpy(work->to, &work->amount, sizeof(uint32_t));
    else if (work->add)
        xccl_add_to_word(work->to, work->amount);
    else /* release, as in an add */
        __atomic_store_n((uint64_t *)work->to, work->amount, __ATOMIC_RELEASE);
}

static void CUDA_CB perform_and_free(void *work)
{
    perform(work);
    free(work);
}

static xccl_status queue_on_cpu(engine *self, const operation *work)
{
    if (is_idle(self)) {
        perform(work);
        return XCCL_OK;
    }
    operation *later = malloc(sizeof *later);
    if (!later)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to queue a write");
    *later = *work;
    self->unmarked_work = true;
    xccl_status status = XCCL_CU(LaunchHostFunc, self->current->stream, perform_and_free, later);
    if (status != XCCL_OK)
        free(later);
    return status;
}

static xccl_status queue_on_gpu(engine *self, const operation *work, reach needed)
{
    CUdeviceptr to = xccl_cu_address(work->to);
    self->unmarked_work = true;
    if (work->from)
        return XCCL_CU(MemcpyAsync, to, xccl_cu_address(work->from), work->amount,
                       self->current->stream);
    /* A stream cannot store to managed memory. The driver stages a pageable source at once. */
    if (!work->add && needed == MANAGED)
        return XCCL_CU(MemcpyAsync, to, xccl_cu_address(&work->amount),
                       work->is_narrow ? sizeof(uint32_t) : sizeof(uint64_t),
                       self->current->stream);
    if (work->is_narrow)
        return XCCL_CU(StreamWriteValue32, self->current->stream, to, (uint32_t)work->amount,
                       CU_STREAM_WRITE_VALUE_DEFAULT);
    if (!work->add)
        return XCCL_CU(StreamWriteValue64, self->current->stream, to, work->amount,
                       CU_STREAM_WRITE_VALUE_DEFAULT);

    track *way = self->current;
    xccl_status status =
        way->adder ? XCCL_OK : xccl_kernel_load(way->device, &xccl_counter_kernel, &way->adder);
    if (status != XCCL_OK)
        return status;
    xccl_launch_config config = {
        .struct_size = sizeof config, .blocks = 1, .threads = 1, .stream = way->stream};
    return xccl_launch(way->adder, &config, &(xccl_counter_update){work->to, work->amount});
}

/* Makes the track for such memory the current one, behind all that the other was given. */
static xccl_status choose_track(engine *self, reach needed)
{
    xccl_device *application = &self->gpu->device;
    xccl_device *device = needed == ANY_CONTEXT ? xccl_copy_context(self->gpu) : application;
    track *way = device == application ? &self->shared : &self->own;
    if (way == self->current)
        return XCCL_OK;
    way->device = device;
    xccl_status status = way->stream ? XCCL_OK : xccl_stream_create(device, &way->stream);
    if (status == XCCL_OK)
        status = mark(self);
    if (status != XCCL_OK)
        return status;
    xccl_visit visit = xccl_gpu_enter_relaxed(xccl_gpu_of(device));
    if (visit.status == XCCL_OK && !has_reached(self, self->marked))
        visit.status = XCCL_CU(StreamWaitValue64, way->stream, xccl_cu_address(self->done),
                               self->marked, CU_STREAM_WAIT_VALUE_GEQ);
    if (visit.status == XCCL_OK)
        self->current = way;
    return xccl_gpu_leave(&visit);
}

static xccl_status queue(engine *self, const operation *work)
{
    xccl_visit visit = enter(self);
    reach to = reach_of(work->to);
    reach from = reach_of(work->from);
    reach needed = to > from ? to : from;
    if (visit.status == XCCL_OK)
        visit.status = needed == ANY_CPU ? queue_on_cpu(self, work) : choose_track(self, needed);
    if (visit.status == XCCL_OK && needed != ANY_CPU) {
        xccl_visit chosen = enter(self);
        if (chosen.status == XCCL_OK)
            chosen.status = queue_on_gpu(self, work, needed);
        visit.status = xccl_gpu_leave(&chosen);
    }
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_copier_copy(xccl_copier *copier, void *to, const void *from, size_t bytes)
{
    return queue(copier->state, &(operation){.to = to, .from = from, .amount = bytes});
}

xccl_status xccl_cuda_copier_write_word(xccl_copier *copier, void *to, uint64_t data, size_t bytes)
{
    return queue(copier->state,
                 &(operation){.to = to, .amount = data, .is_narrow = bytes == sizeof(uint32_t)});
}

xccl_status xccl_cuda_copier_add(xccl_copier *copier, uint64_t *word, uint64_t value)
{
    operation work = {.amount = value, .add = true};
    work.to = word;
    return queue(copier->state, &work);
}

xccl_status xccl_cuda_copier_mark(xccl_copier *copier, xccl_ticket *out)
{
    engine *self = copier->state;
    xccl_status status = mark(self);
    if (status == XCCL_OK)
        *out = self->marked;
    return status;
}

static xccl_status check_alive(const engine *self)
{
    xccl_visit visit = enter(self);
    CUresult result =
        visit.status == XCCL_OK ? xccl_cu.StreamQuery(self->current->stream) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
        visit.status = xccl_driver_fail(result, "a queued copy");
    return xccl_gpu_leave(&visit);
}

xccl_status xccl_cuda_copier_poll(xccl_copier *copier, xccl_ticket ticket, bool *done)
{
    engine *self = copier->state;
    bool reached = has_reached(self, ticket);
    xccl_status status = XCCL_OK;
    if (!reached && ++self->polls % POLLS_BETWEEN_QUERIES == 0)
        status = check_alive(self);
    if (status == XCCL_OK)
        *done = reached;
    return status;
}
