#include "block.h"

#include "access.h"
#include "device_calls.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    STACK_BYTES = (64 << 10) + 192, /* an odd size spreads the stacks' tops over the cache */
    STACK_MARGIN = 16 << 10,
    POLLS_PER_TURN = 512,
    SAVED_REGISTERS = 6,
    GARBAGE = 0xcd
};

typedef struct fiber fiber;

typedef struct queue {
    fiber *first;
    fiber *last;
} queue;

typedef struct barrier {
    queue waiting;
    uint32_t arrived;
    uint32_t members; /* as on a GPU, it does not wait for threads that have ended */
    float sum;
} barrier;

/* A thread of a kernel. It lies at the top of its stack. */
struct fiber {
    _Alignas(64) void *stack_pointer;
    fiber *next;
    fake_block *block;
    uint32_t thread;
    float sum; /* of the barrier that released it */
};

struct fake_block {
    fake_block *next_free;
    const fake_task *task;
    uint32_t index;
    uint32_t started;
    bool backwards; /* no order of threads is promised, so blocks start theirs in turn from each end
                     */
    bool holds;
    queue ready;
    queue paused;
    barrier whole;
    barrier warps[FAKE_BLOCK_THREADS / FAKE_WARP_THREADS];
    _Alignas(128) uint8_t arguments[FAKE_MOST_ARGUMENT_BYTES];
    _Alignas(128) uint8_t shared[FAKE_MOST_SHARED_BYTES];
};

uint8_t *fake_chip;
CUcontext fake_running_context;

static fiber *running;
static void *engine_stack_pointer;
static fiber *free_fibers;
static fake_block *free_blocks;
static uint32_t polls;

/* Stores this stack's pointer at `from`, and goes on where the stack `to` left off. swapcontext
 * would make a system call each time. */
void fake_switch_stacks(void **from, void *to);
__asm__(".pushsection .text\n"
        ".hidden fake_switch_stacks\n"
        ".globl fake_switch_stacks\n"
        "fake_switch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection\n");

static void *take_from_chip(size_t bytes)
{
    static size_t used;
    if (!fake_chip) {
        fake_chip = mmap(NULL, FAKE_CHIP_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        fake_require(fake_chip != MAP_FAILED, "address space for stacks");
        madvise(fake_chip, FAKE_CHIP_BYTES, MADV_NOHUGEPAGE);
    }
    size_t start = (used + 127) / 128 * 128;
    used = start + bytes;
    fake_require(used <= FAKE_CHIP_BYTES, "fewer threads at one time");
    return fake_chip + start;
}

static void push(queue *line, fiber *item)
{
    item->next = NULL;
    *(line->first ? &line->last->next : &line->first) = item;
    line->last = item;
}

static fiber *pop(queue *line)
{
    fiber *item = line->first;
    if (item)
        line->first = item->next;
    return item;
}

static void leave_fiber(void)
{
    fake_require((uint8_t *)running - (uint8_t *)__builtin_frame_address(0) <
                     STACK_BYTES - STACK_MARGIN,
                 "kernels with smaller stacks");
    fake_undo_lost_store();
    fake_switch_stacks(&running->stack_pointer, engine_stack_pointer);
}

static void release_if_complete(barrier *meeting, fake_block *block)
{
    if (meeting->arrived < meeting->members)
        return;
    for (fiber *item; (item = pop(&meeting->waiting));) {
        item->sum = meeting->sum;
        push(&block->ready, item);
    }
    meeting->arrived = 0;
    meeting->sum = 0;
}

static float meet(barrier *meeting, float value)
{
    meeting->sum += value;
    meeting->arrived++;
    push(&meeting->waiting, running);
    release_if_complete(meeting, running->block);
    leave_fiber();
    return running->sum;
}

static barrier *own_warp(void)
{
    return &running->block->warps[running->thread / FAKE_WARP_THREADS];
}

float fake_block_sum(float value)
{
    return meet(&running->block->whole, value);
}

float fake_warp_sum(float value)
{
    return meet(own_warp(), value);
}

void *fake_shared_memory(void)
{
    return running->block->shared;
}

void fake_pause(void)
{
    polls = 0;
    push(&running->block->paused, running);
    leave_fiber();
}

void fake_poll(void)
{
    if (++polls >= POLLS_PER_TURN)
        fake_pause();
}

uint64_t fake_clock_ns(void)
{
    fake_poll();
    return fake_now_ns();
}

void fake_fault(CUresult fault, const char *what, const void *address)
{
    const fake_task *task = running->block->task;
    fprintf(stderr, "fake GPU %d: %s, block %u, thread %u: %s, at %p\n", task->context->gpu,
            task->kernel->name, running->block->index, running->thread, what, address);
    task->context->fault = fault;
    for (;;)
        fake_pause();
}

/* What xccl_kernel_end does in xccl/device/target/cuda_block.h, here by the last thread to end. */
static void end_thread(fake_block *block)
{
    xccl_launch_handle launch = block->task->launch;
    block->holds |= launch.holding && fake_load_word(&launch.holding->failed);
    if (block->whole.members == 1) {
        while (launch.holding && block->holds && !fake_load_word(&launch.holding->status->released))
            fake_pause();
        if (launch.ended)
            fake_add(launch.ended, 1);
    }
    block->whole.members--;
    release_if_complete(&block->whole, block);
    own_warp()->members--;
    release_if_complete(own_warp(), block);
}

static void free_fiber(fiber *item)
{
    item->next = free_fibers;
    free_fibers = item;
}

static void run_thread(void)
{
    fake_block *block = running->block;
    const fake_task *task = block->task;
    task->kernel->body(block->arguments, (xccl_team){running->thread, task->threads, block->index,
                                                     task->blocks, NULL});
    end_thread(block);
    fake_progress = true;
    free_fiber(running);
    leave_fiber();
}

static fiber *start_thread(fake_block *block)
{
    fiber *item = free_fibers;
    if (item)
        free_fibers = item->next;
    else
        item = (fiber *)((uint8_t *)take_from_chip(STACK_BYTES) + STACK_BYTES) - 1;
    uintptr_t *top = (uintptr_t *)item;
    top[-1] = 0; /* where run_thread would return to */
    top[-2] = (uintptr_t)run_thread;
    uint32_t count = block->started++;
    *item = (fiber){.stack_pointer = top - 2 - SAVED_REGISTERS,
                    .block = block,
                    .thread = block->backwards ? block->task->threads - 1 - count : count};
    return item;
}

fake_block *fake_block_create(const fake_task *task, uint32_t index)
{
    static bool backwards;
    fake_block *block = free_blocks;
    if (block)
        free_blocks = block->next_free;
    else
        block = take_from_chip(sizeof *block);
    memset(block, 0, offsetof(fake_block, arguments));
    block->task = task;
    block->index = index;
    block->backwards = backwards = !backwards;
    block->whole.members = task->threads;
    for (uint32_t thread = 0; thread < task->threads; thread++)
        block->warps[thread / FAKE_WARP_THREADS].members++;
    memcpy(block->arguments, task->data, task->bytes);
    memset(block->shared, GARBAGE, task->shared_bytes);
    return block;
}

static void free_all(queue *line)
{
    for (fiber *item; (item = pop(line));)
        free_fiber(item);
}

bool fake_block_advance(fake_block *block)
{
    fake_running_context = block->task->context;
    block->ready = block->paused;
    block->paused.first = NULL;
    while (fake_running_context->fault == CUDA_SUCCESS) {
        running = pop(&block->ready);
        if (!running && block->started < block->task->threads)
            running = start_thread(block);
        if (!running && block->whole.members)
            return false;
        if (!running)
            break;
        fake_switch_stacks(&engine_stack_pointer, running->stack_pointer);
    }
    free_all(&block->ready);
    free_all(&block->paused);
    free_all(&block->whole.waiting);
    for (size_t warp = 0; warp < sizeof block->warps / sizeof *block->warps; warp++)
        free_all(&block->warps[warp].waiting);
    block->next_free = free_blocks;
    free_blocks = block;
    return true;
}
