/* The thread at which the ranks of a job meet.
 *
 * Each rank checks in with its address and is given an earlier arrival as its parent. Once linked
 * to the parent it lets go of the registrar, which so holds few sockets however large the job. When
 * all have come, the table of addresses goes down that tree; or a refusal does, which says why not.
 */
#ifndef XCCL_BOOTSTRAP_REGISTRAR_H
#define XCCL_BOOTSTRAP_REGISTRAR_H

#include "bootstrap/meeting.h"

typedef struct xccl_registrar xccl_registrar;

/* Takes over `listener`, also on failure. Of `meeting` it reads only who may come, and the silence
 * timeout. With `out` NULL it cleans up after itself. */
xccl_status xccl_registrar_start(int listener, const xccl_meeting *meeting, xccl_registrar **out);

/* After a refusal, first gives the ranks that are still starting a moment to hear it. Takes NULL.
 */
void xccl_registrar_stop(xccl_registrar *registrar);

#endif
