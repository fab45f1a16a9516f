#include "fake_gpus.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

fake_gpus fake_gpus_need(const char *machine)
{
    const char *pretended = getenv("FAKE_GPUS_MACHINE");
    if (!pretended || strcmp(pretended, machine) != 0)
        mp_skip("needs scripts/with-fake-gpus %s", machine);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    mp_check(driver);
    fake_gpus fake;
    *(void **)&fake.refuse = dlsym(driver, "fake_gpus_refuse");
    *(void **)&fake.break_switch = dlsym(driver, "fake_gpus_break_switch");
    *(void **)&fake.free_slots = dlsym(driver, "fake_gpus_free_slots");
    *(void **)&fake.take_slots = dlsym(driver, "fake_gpus_take_slots");
    *(void **)&fake.bindings = dlsym(driver, "fake_gpus_bindings");
    *(void **)&fake.alias_fences = dlsym(driver, "fake_gpus_alias_fences");
    mp_check(fake.refuse && fake.break_switch && fake.free_slots && fake.take_slots &&
             fake.bindings && fake.alias_fences);
    return fake;
}
