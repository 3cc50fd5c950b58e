// What every BPF source starts with. libbpf's headers need the kernel's first.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include "vmlinux/kernel_types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/wire.h"
