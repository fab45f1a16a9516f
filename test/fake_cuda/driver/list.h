#ifndef XCCL_TEST_FAKE_CUDA_LIST_H
#define XCCL_TEST_FAKE_CUDA_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A list of pointers that grows. Zero is the empty list. */
typedef struct fake_list {
    void **items;
    size_t count;
} fake_list;

bool fake_list_has(const fake_list *list, const void *item);
void fake_list_add(fake_list *list, void *item);
bool fake_list_remove(fake_list *list, const void *item);
void fake_list_clear(fake_list *list);

/* Adds those of `items` that the list lacks. */
void fake_list_merge(fake_list *list, void *const *items, size_t count);

#endif
