#include "entry.h"

#include <stdlib.h>
#include <string.h>

static size_t place_of(const fake_list *list, const void *item)
{
    size_t place = 0;
    while (place < list->count && list->items[place] != item)
        place++;
    return place;
}

bool fake_list_has(const fake_list *list, const void *item)
{
    return place_of(list, item) < list->count;
}

void fake_list_add(fake_list *list, void *item)
{
    void **items = (void **)realloc((void *)list->items, (list->count + 1) * sizeof item);
    fake_require(items, "memory for a list");
    list->items = items;
    list->items[list->count++] = item;
}

bool fake_list_remove(fake_list *list, const void *item)
{
    size_t place = place_of(list, item);
    if (place == list->count)
        return false;
    list->count--;
    memmove((void *)&list->items[place], (const void *)&list->items[place + 1],
            (list->count - place) * sizeof item);
    return true;
}

void fake_list_clear(fake_list *list)
{
    free((void *)list->items);
    *list = (fake_list){0};
}

void fake_list_merge(fake_list *list, void *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fake_list_has(list, items[i]))
            fake_list_add(list, items[i]);
}
