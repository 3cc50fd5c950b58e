// The BPF walker, compiled for the host. The test defines the two hooks.
#pragma once

#include <stdbool.h>

#include "bpf/wire.h"

#ifdef __cplusplus
extern "C" {
#endif

bool host_read(void* test, void* destination, __u32 size, __u64 address);
void host_send(const void* event, __u64 size);

// Forgets all that earlier walks have learnt.
void host_reset(void);

// Sends the code events, then the sample.
void host_sample(void* test, const struct interpreter* python, __u64 thread_pointer);

#ifdef __cplusplus
}
#endif
