/* The table behind xccl/settings.h. To add a setting, add a row to settings_table.c. */
#ifndef XCCL_PLATFORM_SETTINGS_H
#define XCCL_PLATFORM_SETTINGS_H

#include <xccl/settings.h>

typedef enum xccl_setting_kind {
    XCCL_SETTING_TEXT,
    XCCL_SETTING_CHOICE, /* one of the words in `values`, which ", " separates */
    XCCL_SETTING_SWITCH,
    XCCL_SETTING_INTEGER, /* from `least` to `most` */
    XCCL_SETTING_SECONDS,
    XCCL_SETTING_SHAPE /* blocks x threads, each from `least` to `most` */
} xccl_setting_kind;

typedef struct xccl_setting_row {
    xccl_setting setting;
    xccl_setting_kind kind;
    int64_t least;
    int64_t most;
} xccl_setting_row;

/* Row `index`, or NULL past the end. */
const xccl_setting_row *xccl_setting_row_at(size_t index);

/* The position of a choice's value among its words, or `otherwise`. Sets no error. */
int xccl_setting_choice(const char *name, int otherwise);

/* The name of the setting that `name`, which starts with XCCL_ in any case, may stand for; NULL if
 * none is near. Pure. */
const char *xccl_setting_nearest(const char *name);

/* Tells of variables that are nearly settings: in the log if `status` is XCCL_OK, else at the end
 * of this thread's message. Returns `status`. */
xccl_status xccl_settings_mention_unknown(xccl_status status);

#endif
