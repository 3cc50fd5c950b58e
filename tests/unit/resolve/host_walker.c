#include "host_walker.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"  // bpf_loop() gives every callback an index.

#define __weak
#define __noinline
#define THREAD_POINTER_SLACK 0

static const struct settings settings = {.seed = 1};

static bool read_target(void* task, void* destination, __u32 size, __u64 address) {
  if (host_read(task, destination, size, address)) return true;
  memset(destination, 0, size);
  return false;
}

static bool send_data(void* event, __u64 size, bool urgent) {
  host_send(event, size);
  return true;
}

#define bpf_loop(count, step, context, flags) \
  for (__u32 turn = 0, turns = (count); turn < turns && !step(turn, context);) ++turn

#include "bpf/walker.h"

static struct scratch scratch;
static struct walker_memory memory;

void host_reset(void) {
  memset(&scratch, 0, sizeof scratch);
  memset(&memory, 0, sizeof memory);
}

void host_sample(void* test, const struct interpreter* python, __u64 thread_pointer) {
  struct walker walker = {&scratch, &memory, python, test};
  scratch.sample.header = (struct event_header){EVENT_SAMPLE, 1, 1, 0};
  if (find_thread(&walker, thread_pointer)) walk_frames(&walker);
  host_send(&scratch.sample, sizeof scratch.sample + scratch.sample.frame_count * sizeof(struct frame_record));
}
