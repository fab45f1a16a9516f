/* NCCL's variables, as suggestions for xccl's settings: an XCCL_ variable wins. They reach only
 * this library's own copy of xccl, and no communicator that the program makes with libxccl. */
#ifndef XCCL_NCCL_ENVIRONMENT_H
#define XCCL_NCCL_ENVIRONMENT_H

#include "result.h"

enum { XCCL_NCCL_VALUE_CAPACITY = XCCL_SETTING_CAPACITY };

/* The variable without the space and quotes around it, in `value`. False if it is unset or empty.
 */
bool xccl_nccl_variable(const char *name, char value[XCCL_NCCL_VALUE_CAPACITY]);

/* Reads them afresh. Every function that starts something calls it, so loading does nothing. */
xccl_status xccl_nccl_read_environment(void);

#endif
