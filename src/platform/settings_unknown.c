/* Variables that look like settings and are none, and the setting that each may have meant. */
#include "platform/settings.h"

#include "platform/error.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { PREFIX_LENGTH = sizeof "XCCL_" - 1, NAME_CAPACITY = 64, FAR = NAME_CAPACITY };

/* What NCCL and the launchers call the same thing. */
static const char *const other_names[][2] = {{"ALGO", "XCCL_ALGORITHM"},
                                             {"COMM_ID", "XCCL_ROOT"},
                                             {"DEBUG", "XCCL_LOG"},
                                             {"IB_DISABLE", "XCCL_NET"},
                                             {"IB_RETRY_CNT", "XCCL_IB_RETRIES"},
                                             {"IB_QPS_PER_CONNECTION", "XCCL_IB_QUEUE_PAIRS"},
                                             {"IB_SL", "XCCL_IB_SERVICE_LEVEL"},
                                             {"IB_TC", "XCCL_IB_TRAFFIC_CLASS"},
                                             {"MASTER_ADDR", "XCCL_ROOT"},
                                             {"MAX_CTAS", "XCCL_MAX_BLOCKS"},
                                             {"NVLS_ENABLE", "XCCL_MULTICAST"},
                                             {"WORLD_SIZE", "XCCL_SIZE"}};

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* The letters to add, drop, change or swap to make one name the other. */
static size_t count_edits(const char *one, const char *other)
{
    uint8_t edits[NAME_CAPACITY][NAME_CAPACITY];
    size_t rows = strnlen(one, NAME_CAPACITY - 1);
    size_t columns = strnlen(other, NAME_CAPACITY - 1);
    size_t best = 0;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            best = i + j;
            if (i && j)
                best = least(edits[i - 1][j - 1] + (size_t)(one[i - 1] != other[j - 1]),
                             least(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                best = least(best, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)best;
        }
    }
    return best;
}

/* Whether `part` is the first or the last words of `whole`. */
static bool is_an_end_of(const char *part, const char *whole)
{
    size_t length = strlen(part);
    if (!length || length >= strlen(whole))
        return false;
    const char *last = whole + strlen(whole) - length;
    return (strncmp(whole, part, length) == 0 && whole[length] == '_') ||
           (strcmp(last, part) == 0 && last[-1] == '_');
}

/* A slip of the fingers is nearer than a word too many or too few. */
static size_t distance_between(const char *typed, const char *real)
{
    enum { MOST_SLIPS = 3 };
    size_t edits = count_edits(typed, real);
    if (edits <= least(strlen(real) / 3, MOST_SLIPS))
        return edits;
    return is_an_end_of(typed, real) || is_an_end_of(real, typed) ? MOST_SLIPS + edits : FAR;
}

const char *xccl_setting_nearest(const char *name)
{
    char typed[NAME_CAPACITY];
    (void)snprintf(typed, sizeof typed, "%s", name + strnlen(name, PREFIX_LENGTH));
    for (char *letter = typed; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    for (size_t i = 0; i < sizeof other_names / sizeof *other_names; i++)
        if (strcmp(typed, other_names[i][0]) == 0)
            return other_names[i][1];
    if (strncmp(typed, "TEST_", strlen("TEST_")) == 0)
        return NULL;

    const char *nearest = NULL;
    size_t shortest = FAR;
    for (size_t i = 0; xccl_setting_at(i); i++) {
        size_t distance = distance_between(typed, xccl_setting_at(i)->name + PREFIX_LENGTH);
        if (distance < shortest) {
            nearest = xccl_setting_at(i)->name;
            shortest = distance;
        }
    }
    return nearest;
}

void xccl_settings_list_unknown(void (*visit)(void *user, const char *name, const char *nearest),
                                void *user)
{
    for (char **entry = environ; visit && entry && *entry; entry++) {
        if (strncasecmp(*entry, "XCCL_", PREFIX_LENGTH) != 0)
            continue;
        char name[NAME_CAPACITY];
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *nearest = xccl_setting_nearest(name);
        if (!nearest || strcmp(name, nearest) != 0)
            visit(user, name, nearest);
    }
}

static void mention(void *user, const char *name, const char *nearest)
{
    xccl_status status = *(xccl_status *)user;
    if (!nearest)
        return;
    if (status == XCCL_OK)
        xccl_log(XCCL_LOG_WARN, "%s is not a setting; did you mean %s?", name, nearest);
    else
        xccl_fail(status, "%s (%s is not a setting; did you mean %s?)", xccl_last_error(), name,
                  nearest);
}

xccl_status xccl_settings_mention_unknown(xccl_status status)
{
    xccl_settings_list_unknown(mention, &status);
    return status;
}
