/* The switch's multicast slots, which all processes of the machine share. A slot is in use while a
 * descriptor holds it, so one that dies gives its slots back. */
#ifndef XCCL_TEST_FAKE_CUDA_SLOTS_H
#define XCCL_TEST_FAKE_CUDA_SLOTS_H

/* Each gives a descriptor, or -1. */
int fake_slot_take(int *slot);
int fake_slot_share(int slot);

#endif
