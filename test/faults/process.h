/* The processes of a test, which end with their parent. */
#ifndef XCCL_TEST_PROCESS_H
#define XCCL_TEST_PROCESS_H

#include <sys/types.h>
#include <xccl/error.h>

/* Exit statuses. */
enum { PASSED = 0, FAILED = 1, SKIPPED = 77 };

pid_t fork_child(void);

/* Runs `play` in a child for each rank. */
void start_ranks(int size, void (*play)(int rank));

/* Gives up unless all pass, and then shows what `note` holds. */
void await_children(const char *note);

/* Zeroed memory that children share. */
void *shared_memory(size_t bytes);

/* Starts the messages of this process and its later children. */
void set_title(const char *format, ...) __attribute__((format(printf, 1, 2)));

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void skip(const char *reason);

/* Gives up with xccl_last_error() unless the status is XCCL_OK. */
void require(xccl_status status);

double seconds_now(void);

/* Gives up if `what` took over `most` seconds. That needs a quiet machine, and so counts only with
 * XCCL_TEST_TIMED set. */
void require_prompt(const char *what, double seconds, double most);

#endif
