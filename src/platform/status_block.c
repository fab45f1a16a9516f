#include "platform/status_block.h"

#include "platform/failure_text.h"

#include <stdio.h>
#include <string.h>

void xccl_health_init(xccl_health *health, xccl_status_block *block, int rank,
                      double timeout_seconds, xccl_failure_listener listener, void *user)
{
    *health = (xccl_health){.block = block,
                            .rank = rank,
                            .timeout_seconds = timeout_seconds,
                            .listener = listener,
                            .user = user};
    pthread_mutex_init(&health->lock, NULL);
    (void)xccl_process_identify(&health->process); /* the bootstrap has shown that it works */
}

void xccl_health_finish(xccl_health *health)
{
    pthread_mutex_destroy(&health->lock);
}

/* Pairs with the device's release store of the status, which follows the record's other fields. */
static xccl_status device_status(const xccl_health *health)
{
    return (xccl_status)__atomic_load_n(&health->block->device.status, __ATOMIC_ACQUIRE);
}

static xccl_device_failure read_record(const xccl_health *health)
{
    const xccl_device_failure *record = &health->block->device;
    xccl_device_failure copy = {.status = device_status(health)};
    if (copy.status == XCCL_OK)
        return copy;
    copy.activity = record->activity;
    copy.peer = record->peer;
    copy.expected = record->expected;
    copy.seen = record->seen;
    /* Pairs with the release store of the label's first byte. */
    if (__atomic_load_n(&record->label[0], __ATOMIC_ACQUIRE)) {
        copy.call = record->call;
        memcpy(copy.label, record->label, sizeof copy.label);
    }
    return copy;
}

bool xccl_health_describe_wait(const xccl_health *health, char *out, size_t capacity)
{
    xccl_device_failure wait = read_record(health);
    return xccl_failure_describe_wait(&wait, out, capacity);
}

void xccl_health_describe(const xccl_health *health, const xccl_device_failure *failure, char *out,
                          size_t capacity)
{
    uint32_t peer = (uint32_t)failure->peer;
    /* Relaxed: the departure that ended the wait was released after this bit was set. */
    if (failure->status == XCCL_PEER_FAILED && peer < XCCL_MAX_RANKS &&
        __atomic_load_n(&health->dead[peer / 64], __ATOMIC_RELAXED) >> peer % 64 & 1)
        xccl_failure_describe_death(failure, health->rank, out, capacity);
    else
        xccl_failure_describe(failure, health->rank, health->timeout_seconds, out, capacity);
}

static void describe_device_failure(xccl_health *health)
{
    xccl_device_failure copy = read_record(health);
    if (copy.activity == XCCL_IN_COMPARISON) {
        xccl_failure_describe_comparison(&copy, health->rank, health->block->calls, health->message,
                                         sizeof health->message);
        return;
    }
    if (copy.activity == XCCL_IN_SIGNATURE) {
        xccl_failure_describe_signatures(&copy, health->rank, health->block->signatures,
                                         health->message, sizeof health->message);
        return;
    }
    xccl_health_describe(health, &copy, health->message, sizeof health->message);
    size_t length = strlen(health->message);
    if (copy.status == XCCL_TIMED_OUT && health->hint)
        snprintf(health->message + length, sizeof health->message - length, "; %s", health->hint);
}

/* Decides which failure was first, once, and copies its message. */
static xccl_status settle(xccl_health *health, xccl_status offered, const char *offered_message,
                          char message[XCCL_ERROR_CAPACITY])
{
    pthread_mutex_lock(&health->lock);
    bool is_news = health->first == XCCL_OK;
    if (is_news) {
        xccl_status on_device = device_status(health);
        health->on_device = on_device != XCCL_OK;
        health->first = health->on_device ? on_device : offered;
        snprintf(health->message, sizeof health->message, "%s", offered_message);
        /* Waits need only the value; its readers on the host take the lock for the rest. */
        __atomic_store_n(&health->block->host_status, (uint32_t)health->first, __ATOMIC_RELEASE);
    }
    /* Read anew each time: a kernel names its call a moment after it has failed. */
    if (health->on_device)
        describe_device_failure(health);
    xccl_status first = health->first;
    memcpy(message, health->message, XCCL_ERROR_CAPACITY);
    pthread_mutex_unlock(&health->lock);

    if (is_news) {
        xccl_log(XCCL_LOG_WARN, "%s", message);
        health->listener(health->user, first, message);
    }
    return first;
}

xccl_status xccl_health_read(xccl_health *health, char message[XCCL_ERROR_CAPACITY])
{
    if (__atomic_load_n(&health->block->host_status, __ATOMIC_ACQUIRE) == XCCL_OK &&
        device_status(health) == XCCL_OK)
        return XCCL_OK;
    return settle(health, XCCL_ABORTED, "the status block was overwritten", message);
}

xccl_status xccl_health_check(xccl_health *health)
{
    if (!xccl_process_is_self(&health->process))
        return xccl_fail_inherited("communicator");
    char message[XCCL_ERROR_CAPACITY];
    xccl_status first = xccl_health_read(health, message);
    return first == XCCL_OK ? XCCL_OK : xccl_fail(first, "%s", message);
}

void xccl_health_fail(xccl_health *health, xccl_status status, const char *message)
{
    char first_message[XCCL_ERROR_CAPACITY];
    /* A forked child shares the block with the rank, which must not suffer for it. */
    if (status != XCCL_OK && xccl_process_is_self(&health->process))
        settle(health, status, message, first_message);
}

xccl_status xccl_health_escalate(xccl_health *health, xccl_status status)
{
    if (status == XCCL_OK)
        return XCCL_OK;
    xccl_health_fail(health, status, xccl_last_error());
    return xccl_health_check(health);
}

void xccl_health_hint(xccl_health *health, const char *hint)
{
    pthread_mutex_lock(&health->lock);
    health->hint = hint;
    pthread_mutex_unlock(&health->lock);
}

void xccl_health_note_death(xccl_health *health, int rank)
{
    /* Relaxed: both count only with the departure, which releases them. */
    __atomic_fetch_or(&health->dead[rank / 64], UINT64_C(1) << (rank % 64), __ATOMIC_RELAXED);
    __atomic_store_n(&health->block->last_dead, (uint32_t)rank + 1, __ATOMIC_RELAXED);
}

void xccl_health_depart(xccl_health *health, int rank)
{
    /* Release: a wait that sees the bit looks at its counter once more, and must see it final. */
    __atomic_fetch_or(&health->block->departed[rank / 64], UINT64_C(1) << (rank % 64),
                      __ATOMIC_RELEASE);
}

bool xccl_health_has_departed(const xccl_health *health, int rank)
{
    return __atomic_load_n(&health->block->departed[rank / 64], __ATOMIC_ACQUIRE) >> (rank % 64) &
           1;
}

void xccl_health_release(xccl_health *health, xccl_release cause)
{
    /* Relaxed: a kernel that sees it only ends. */
    __atomic_fetch_or(&health->block->released, (uint32_t)cause, __ATOMIC_RELAXED);
}

void xccl_health_end_release(xccl_health *health, xccl_release cause)
{
    __atomic_fetch_and(&health->block->released, ~(uint32_t)cause, __ATOMIC_RELAXED);
}

bool xccl_health_is_released(const xccl_health *health)
{
    return __atomic_load_n(&health->block->released, __ATOMIC_RELAXED) != 0;
}
