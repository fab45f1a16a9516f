#include "platform/log.h"

#include "platform/error.h"
#include "platform/settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { LEVEL_UNREAD = -1 };

static atomic_int wanted_level = LEVEL_UNREAD;

void xccl_log_reread_level(void)
{
    atomic_store(&wanted_level, LEVEL_UNREAD);
}

bool xccl_log_enabled(xccl_log_level level)
{
    /* Relaxed: the level guards no other memory. */
    int wanted = atomic_load_explicit(&wanted_level, memory_order_relaxed);
    if (wanted == LEVEL_UNREAD) {
        wanted = xccl_setting_choice("XCCL_LOG", XCCL_LOG_OFF);
        atomic_store(&wanted_level, wanted);
    }
    return level != XCCL_LOG_OFF && (int)level <= wanted;
}

static void write_line(const char *label, const char *text)
{
    /* One write, so that the lines of several ranks do not mix. */
    (void)dprintf(STDERR_FILENO, "xccl[%ld] %s: %s\n", (long)getpid(), label, text);
}

void xccl_log_loss(const char *text)
{
    write_line("error", text);
}

void xccl_log_slowness(const char *text)
{
    write_line("warn", text);
}

void xccl_log(xccl_log_level level, const char *format, ...)
{
    static const char *const names[] = {"", "warn", "info", "debug"};
    if (!format || (size_t)level > XCCL_LOG_DEBUG || !xccl_log_enabled(level))
        return;

    int saved_errno = errno;
    char text[XCCL_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_line(names[level], text);
    errno = saved_errno;
}
