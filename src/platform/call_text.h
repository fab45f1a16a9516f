/* Calls in words. Pure. */
#ifndef XCCL_PLATFORM_CALL_TEXT_H
#define XCCL_PLATFORM_CALL_TEXT_H

#include <xccl/handles.h>

/* As xccl_call_note_describe has it. Takes any bits. */
xccl_call_text xccl_signature_text(const xccl_call_signature *signature);

#endif
