/* Registers a folder of plans. One folder serves every communicator of a job, so plans that do not
 * suit this one are passed over; a plan that is wrong is an error. */
#include "binding.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char suffix[] = ".json";

static int is_plan(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcasecmp(dot, suffix) == 0;
}

/* The table asks the latest first, and the first name should win. No locale has a say. */
static int last_name_first(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*b)->d_name, (*a)->d_name);
}

static xccl_status register_file(xccl_comm *comm, const char *folder, char *name, size_t staging)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    name[strlen(name) - strlen(suffix)] = '\0';
    xccl_plan *plan = NULL;
    xccl_status status =
        xccl_bootstrap_agree(xccl_comm_bootstrap(comm), xccl_plan_load(path, &plan));
    if (status == XCCL_OK && plan) {
        status = xccl_plan_register(comm, plan, name, 0, staging);
        if (status == XCCL_UNSUPPORTED)
            xccl_log(plan->info.ranks == xccl_comm_size(comm) ? XCCL_LOG_WARN : XCCL_LOG_INFO,
                     "%s is not used: %s", path, xccl_last_error());
        else if (status != XCCL_OK)
            xccl_fail(status, "%s: %s", path, xccl_last_error());
        if (status == XCCL_UNSUPPORTED) {
            xccl_plan_pass_over(comm, name);
            status = XCCL_OK;
        }
    }
    xccl_plan_destroy(plan);
    return status;
}

xccl_status xccl_plan_register_folder(xccl_comm *comm, const char *folder)
{
    if (!comm)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s: the communicator is NULL", __func__);
    char setting[XCCL_SETTING_CAPACITY] = "";
    int64_t staging = 0;
    xccl_status status = xccl_setting_integer("XCCL_PLAN_STAGING", &staging);
    if (status == XCCL_OK && !folder)
        status = xccl_setting_text("XCCL_PLANS", setting, sizeof setting);
    const char *origin = folder ? "the folder of plans" : "XCCL_PLANS";
    folder = folder ? folder : setting;

    struct dirent **entries = NULL;
    int count =
        status == XCCL_OK && folder[0] ? scandir(folder, &entries, is_plan, last_name_first) : 0;
    if (count < 0)
        status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s: cannot list %s: %s", origin, folder,
                           strerror(errno));
    else if (status == XCCL_OK && folder[0] && count == 0)
        xccl_log(XCCL_LOG_WARN, "%s: %s holds no %s file", origin, folder, suffix);
    status = xccl_bootstrap_agree(xccl_comm_bootstrap(comm), status);
    if (status == XCCL_OK)
        status = xccl_plan_compare(comm, (uint64_t)count, "plans in XCCL_PLANS");
    for (int i = 0; i < count; i++) {
        if (status == XCCL_OK)
            status = register_file(comm, folder, entries[i]->d_name, (size_t)staging);
        free(entries[i]);
    }
    free(entries);
    return status;
}
