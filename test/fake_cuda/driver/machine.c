#include "machine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALL = FAKE_MOST_GPUS, DEFAULT_SMS = 4 };

static const fake_machine machines[] = {
    {"nvswitch", 8, ALL, ALL, FAKE_NVLINK, .multicast = true},
    {"pcie", 8, ALL, ALL, .link = FAKE_PCIE},
    {"pairs", 4, 2, ALL, .link = FAKE_NVLINK},
    {"isolated", 8, 1, ALL, .link = FAKE_NO_LINK},
    {"broken-p2p", 8, ALL, ALL, .link = FAKE_BROKEN_LINK},
    {"rack", 72, ALL, 4, FAKE_NVLINK, .multicast = true, .fabric = true},
};

fake_machine fake_the_machine;

static bool read_count(const char *name, int most, int *count)
{
    const char *text = getenv(name);
    if (!text)
        return true;
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > most) {
        fprintf(stderr, "%s takes a number from 1 to %d, not '%s'\n", name, most, text);
        return false;
    }
    *count = (int)number;
    return true;
}

/* As with the real driver, the list ends before the first entry that names no GPU. */
static void read_visible(fake_machine *machine)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int gpu = 0; !list && gpu < machine->gpus; gpu++)
        machine->gpu_of[machine->devices++] = gpu;
    while (list && machine->devices < machine->gpus) {
        char *end = NULL;
        long gpu = strtol(list, &end, 10);
        if (end == list || gpu < 0 || gpu >= machine->gpus)
            return;
        machine->gpu_of[machine->devices++] = (int)gpu;
        list = *end == ',' ? end + 1 : NULL;
    }
}

CUresult fake_machine_read(void)
{
    const char *name = getenv("FAKE_GPUS_MACHINE");
    const char *folder = getenv("FAKE_GPUS_FOLDER");
    fake_machine machine = {0};
    for (size_t i = 0; name && i < sizeof machines / sizeof *machines; i++)
        if (strcmp(machines[i].name, name) == 0)
            machine = machines[i];
    if (!machine.name || !folder) {
        fprintf(stderr, "the fake CUDA driver runs only under scripts/with-fake-gpus\n");
        return CUDA_ERROR_INVALID_VALUE;
    }
    machine.sms = DEFAULT_SMS;
    if (!read_count("FAKE_GPUS_COUNT", FAKE_MOST_GPUS, &machine.gpus) ||
        !read_count("FAKE_GPUS_SMS", FAKE_MOST_SMS, &machine.sms))
        return CUDA_ERROR_INVALID_VALUE;
    read_visible(&machine);
    if (machine.devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    static char kept[PATH_MAX];
    snprintf(kept, sizeof kept, "%s", folder);
    machine.folder = kept;
    fake_the_machine = machine;
    return CUDA_SUCCESS;
}

fake_link fake_link_between(int gpu, int other)
{
    if (gpu == other)
        return FAKE_SAME_GPU;
    int linked = fake_the_machine.linked;
    return gpu / linked == other / linked ? fake_the_machine.link : FAKE_NO_LINK;
}

bool fake_same_node(int gpu, int other)
{
    return gpu / fake_the_machine.per_node == other / fake_the_machine.per_node;
}

bool fake_are_peers(int gpu, int other)
{
    return gpu != other && fake_same_node(gpu, other) &&
           fake_link_between(gpu, other) != FAKE_NO_LINK;
}

CUresult fake_gpu_of(CUdevice device, int *gpu)
{
    if (device < 0 || device >= fake_the_machine.devices)
        return CUDA_ERROR_INVALID_DEVICE;
    *gpu = fake_the_machine.gpu_of[device];
    return CUDA_SUCCESS;
}

CUdevice fake_device_of(int gpu)
{
    CUdevice device = fake_the_machine.devices - 1;
    while (device >= 0 && fake_the_machine.gpu_of[device] != gpu)
        device--;
    return device;
}
