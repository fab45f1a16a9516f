/* What one process can find out about its machine and its settings. */
#ifndef XCCL_TOOL_INFO_SURVEY_H
#define XCCL_TOOL_INFO_SURVEY_H

#include <xccl/comm.h>
#include <xccl/nic.h>
#include <xccl/settings.h>

#include "system.h"

enum {
    XCCL_SURVEY_MAX_ITEMS = 64, /* devices, ports, unknown variables and faults: of each */
    XCCL_SURVEY_MAX_SETTINGS = 128,
    XCCL_SURVEY_TEXT = 400
};

typedef struct xccl_surveyed_device {
    xccl_device_info info;
    uint64_t reaches;  /* a bit for each ordinal whose memory its kernels reach */
    bool has_near_cpu; /* this process may run on its NUMA node, or the node is unknown */
    int nic;           /* the position of the port that it would use, or -1 */
    bool gpu_direct;
    char why_staged[XCCL_SURVEY_TEXT]; /* "" unless GPUDirect was tried, and is not used */
} xccl_surveyed_device;

typedef struct xccl_surveyed_setting {
    const xccl_setting *row;
    bool is_set;
    char value[XCCL_SETTING_CAPACITY]; /* never a secret's */
} xccl_surveyed_setting;

typedef struct xccl_unknown_variable {
    char name[64];
    const char *nearest; /* or NULL */
} xccl_unknown_variable;

/* An array's count comes before it. */
typedef struct xccl_survey {
    xccl_system system;
    xccl_backend backend;              /* XCCL_BACKEND_DEFAULT if none works */
    char why_no_gpu[XCCL_SURVEY_TEXT]; /* "" unless the host backend is a fallback */
    int visible_devices;
    bool has_mps_daemon;
    bool has_numa; /* the build has it */
    int device_count;
    xccl_surveyed_device devices[XCCL_SURVEY_MAX_ITEMS];
    int nic_count;
    xccl_nic_info nics[XCCL_SURVEY_MAX_ITEMS]; /* `chosen` by any of the devices */
    char interface[XCCL_INTERFACE_CAPACITY];
    xccl_transport network;
    char network_reason[XCCL_NETWORK_REASON_CAPACITY];
    int setting_count;
    xccl_surveyed_setting settings[XCCL_SURVEY_MAX_SETTINGS];
    int unknown_count;
    xccl_unknown_variable unknown[XCCL_SURVEY_MAX_ITEMS];
    int fault_count;
    char faults[XCCL_SURVEY_MAX_ITEMS][XCCL_SURVEY_TEXT]; /* the messages of calls that failed */
} xccl_survey;

/* Fills in all but the devices and the ports, which come next. */
void xccl_survey_begin(xccl_survey *survey);

/* Adds an open device, and the ports as it sees them. */
void xccl_survey_add_device(xccl_survey *survey, xccl_device *device);

/* Whether `status` is XCCL_OK; if not, keeps xccl_last_error() among the faults. */
bool xccl_survey_note(xccl_survey *survey, xccl_status status);

#endif
