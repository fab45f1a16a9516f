/* The XCCL_ environment variables. Each is a row of one table; a config field wins over it.
 *
 * Values are read when they are asked for. Space and quotes around a value are dropped, case does
 * not matter in a choice, and an empty value counts as unset. Any thread may call these. */
#ifndef XCCL_SETTINGS_H
#define XCCL_SETTINGS_H

#include <xccl/types.h>

enum { XCCL_SETTING_CAPACITY = 1024 }; /* holds any value and its terminator */

/* Rows belong to the library. */
typedef struct xccl_setting {
    const char *name;     /* "XCCL_TIMEOUT" */
    const char *values;   /* what it takes, in words */
    const char *fallback; /* the default; "" where there is none */
    const char *meaning;
    bool secret; /* its value must never be printed */
} xccl_setting;

/* Row `index` of the table, or NULL past its end. */
XCCL_API const xccl_setting *xccl_setting_at(size_t index);

/* Whether the environment or xccl_setting_suggest gives the setting a value. */
XCCL_API bool xccl_setting_is_set(const char *name);

/* The cleaned value or the default; a choice in lower case. A bad value is an error that names the
 * setting, the value and what it takes. */
XCCL_API xccl_status xccl_setting_text(const char *name, char *out, size_t capacity);

/* A number, a size such as "4M", or a switch (1/0, on/off, true/false, yes/no) as 1 or 0. */
XCCL_API xccl_status xccl_setting_integer(const char *name, int64_t *out);

/* A duration, such as "2.5" or "500ms", in seconds. */
XCCL_API xccl_status xccl_setting_seconds(const char *name, double *out);

/* Gives the whole process a value that counts while the environment has none. Copies `value`;
 * NULL withdraws it. */
XCCL_API xccl_status xccl_setting_suggest(const char *name, const char *value);

/* Reads every setting and returns the first error. */
XCCL_API xccl_status xccl_settings_check(void);

/* Calls `visit` for each variable that starts with XCCL_, in any case, and is no setting. `nearest`
 * is the setting that it may have meant, or NULL. `name` is valid during the call. */
XCCL_API void xccl_settings_list_unknown(void (*visit)(void *user, const char *name,
                                                       const char *nearest),
                                         void *user);

#endif
