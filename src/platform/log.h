/* What the library's own layers add to the log of xccl/error.h. */
#ifndef XCCL_PLATFORM_LOG_H
#define XCCL_PLATFORM_LOG_H

#include <xccl/error.h>

/* The log remembers XCCL_LOG; this makes its next call read the setting again. */
void xccl_log_reread_level(void);

/* Writes one line to standard error whatever XCCL_LOG says: for a loss that no status can report.
 */
void xccl_log_loss(const char *text);

/* The same as a warning: for a job that is right, but a thousand times too slow. */
void xccl_log_slowness(const char *text);

#endif
