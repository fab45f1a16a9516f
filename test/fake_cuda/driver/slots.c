/* A slot is a lock on one byte of a file. */
#include "slots.h"

#include "controls.h"
#include "machine.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static int open_slots(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/multicast-slots", fake_the_machine.folder);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static bool lock(int descriptor, int slot, short type)
{
    struct flock byte = {.l_type = type, .l_start = slot, .l_len = 1};
    return fcntl(descriptor, F_OFD_SETLK, &byte) == 0;
}

int fake_slot_take(int *slot)
{
    int descriptor = open_slots();
    if (descriptor < 0)
        return -1;
    for (*slot = 0; *slot < FAKE_MULTICAST_SLOTS; ++*slot)
        if (lock(descriptor, *slot, F_WRLCK) && lock(descriptor, *slot, F_RDLCK))
            return descriptor;
    close(descriptor);
    return -1;
}

int fake_slot_share(int slot)
{
    int descriptor = open_slots();
    if (descriptor < 0 || lock(descriptor, slot, F_RDLCK))
        return descriptor;
    close(descriptor);
    return -1;
}

FAKE_EXPORT fake_gpus_free_slots_call fake_gpus_free_slots;

int fake_gpus_free_slots(void)
{
    int descriptor = open_slots();
    fake_require(descriptor >= 0, "its folder");
    int count = 0;
    for (int slot = 0; slot < FAKE_MULTICAST_SLOTS; slot++) {
        struct flock byte = {.l_type = F_WRLCK, .l_start = slot, .l_len = 1};
        count += fcntl(descriptor, F_OFD_GETLK, &byte) == 0 && byte.l_type == F_UNLCK;
    }
    close(descriptor);
    return count;
}

FAKE_EXPORT fake_gpus_take_slots_call fake_gpus_take_slots;

int fake_gpus_take_slots(void)
{
    int descriptor = open_slots();
    fake_require(descriptor >= 0, "its folder");
    for (int slot = 0; slot < FAKE_MULTICAST_SLOTS; slot++)
        lock(descriptor, slot, F_WRLCK);
    return descriptor;
}
