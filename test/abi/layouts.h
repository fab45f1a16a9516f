/* Asserts a struct's layout at compile time, in C and in CUDA C++. */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include <assert.h>

#include <xccl/handles.h>

#define SIZE(type, bytes) static_assert(sizeof(type) == (bytes), "the size of " #type " is ABI")
#define OFFSET(type, field, bytes) \
    static_assert(offsetof(type, field) == (bytes), "the offset of " #type "." #field " is ABI")

#endif
