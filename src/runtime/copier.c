#include "runtime/backend.h"

#include <xccl/error.h>

#include <stdlib.h>
#include <string.h>

bool xccl_copier_prepare(xccl_device *device, const void *pointer)
{
    return !device->table->prepare_copies || device->table->prepare_copies(device, pointer);
}

xccl_status xccl_copier_create(xccl_device *device, xccl_copier **out)
{
    xccl_copier *copier = calloc(1, sizeof *copier);
    if (!copier)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for a copier");
    copier->device = device;

    xccl_status status =
        device->table->create_copier ? device->table->create_copier(copier) : XCCL_OK;
    if (status != XCCL_OK) {
        free(copier);
        return status;
    }
    xccl_device_retain(device);
    *out = copier;
    return XCCL_OK;
}

void xccl_copier_destroy(xccl_copier *copier)
{
    if (!copier)
        return;
    if (copier->device->table->destroy_copier)
        copier->device->table->destroy_copier(copier);
    xccl_device_close(copier->device);
    free(copier);
}

xccl_status xccl_copier_copy(xccl_copier *copier, void *to, const void *from, size_t bytes)
{
    return bytes ? copier->device->table->copier_copy(copier, to, from, bytes) : XCCL_OK;
}

xccl_status xccl_copier_write_word(xccl_copier *copier, void *to, uint64_t data, size_t bytes)
{
    const xccl_backend_table *table = copier->device->table;
    return table->copier_write_word ? table->copier_write_word(copier, to, data, bytes)
                                    : table->copier_copy(copier, to, &data, bytes);
}

void xccl_add_to_word(uint64_t *word, uint64_t value)
{
    /* Release pairs with the acquiring load of whoever waits for the word. */
    __atomic_fetch_add(word, value, __ATOMIC_RELEASE);
}

void xccl_land_words(void *to, const void *from, size_t bytes)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    uint64_t word = 0;
    size_t head = (0 - (uintptr_t)to) % sizeof word;
    size_t done = head < bytes ? head : bytes;
    memcpy(target, source, done);
#pragma GCC unroll 8
    for (; bytes - done >= sizeof word; done += sizeof word) {
        memcpy(&word, source + done, sizeof word);
        /* Pairs with a host kernel's acquire, so that its proxy may read the slot later. */
        __atomic_store_n((uint64_t *)(void *)(target + done), word, __ATOMIC_RELEASE);
    }
    memcpy(target + done, source + done, bytes - done);
}

xccl_status xccl_copier_add(xccl_copier *copier, uint64_t *word, uint64_t value)
{
    if (!word || (uintptr_t)word % sizeof *word != 0)
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "a counter must be aligned to 8 bytes, but is at %p", (void *)word);
    return copier->device->table->copier_add(copier, word, value);
}

xccl_status xccl_copier_mark(xccl_copier *copier, xccl_ticket *out)
{
    return copier->device->table->copier_mark(copier, out);
}

xccl_status xccl_copier_poll(xccl_copier *copier, xccl_ticket ticket, bool *done)
{
    return copier->device->table->copier_poll(copier, ticket, done);
}
