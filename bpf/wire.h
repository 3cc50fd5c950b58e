// Everything that the BPF programs and user space share. Valid as C and as C++.
#pragma once

#include <linux/types.h>

enum {
  MAX_FRAMES = 4096,
  MAX_FRAME_RECORDS = 2 * MAX_FRAMES,  // Each frame can come with a boundary.
  NAME_SIZE = 16,                      // Of a task, in the kernel.
  SYSCALL_COUNT = 512,
};

// ---- From user space ----

enum target_kind { TARGET_PIDS, TARGET_ALL, TARGET_CGROUPS };

// How to tell what a thread that blocks in a system call waits for.
enum wait_rule {
  RULE_UNKNOWN,
  RULE_SLEEP,
  RULE_LOCK,
  RULE_NETWORK,
  RULE_FILE,
  RULE_CHILD,
  RULE_EPOLL,
  RULE_FUTEX,       // The GIL or another lock, by the address.
  RULE_DESCRIPTOR,  // By the descriptor's type.
  RULE_SELECT,      // A sleep if it has no descriptors.
  RULE_POLL,        // As RULE_SELECT; with one descriptor, as RULE_DESCRIPTOR.
};

// Fixed before loading, so that the verifier drops the code that a recording does not need.
struct settings {
  __u64 period;  // Nanoseconds.
  __u64 seed;    // Secret, so that no target can forge another's code keys.
  __u64 ring_size;
  __u32 snapshot_scratch;  // The index after the last CPU's.
  __u32 cgroup_hierarchy;  // 0 for cgroup v2.
  __u8 target_kind;
  __u8 follow_forks;
  __u8 record_cpu;
  __u8 record_waits;
  __u8 ignore_switches;  // Waits are then seen only by snapshots, once for each thread.
  __u8 only_with_gil;
  __u8 boundaries;
  __u8 native;
  __u8 kernel;
  __u8 wait_rules[SYSCALL_COUNT];
};

// Mapped into user space, which reads and writes it while the programs run.
struct shared_state {
  __u64 pid_namespace;  // The profiler's own. 0 until the first scan.
  __u64 last_instance;
  __u32 pid_level;
  __u32 sampling;
  __u32 snapshot_purpose;
  __u32 snapshot_wanted;  // A thread may be asleep with no stack on record.
  __u32 wake_for_new_threads;
};

enum snapshot_purpose {
  SNAPSHOT_STACKS,  // Take the stacks that are missing.
  SNAPSHOT_FLUSH,   // Also report the time waited so far.
  SNAPSHOT_FINAL,   // Also count as lost what no stack will come for.
};

// A variable of the runtime. Versions keep it in different ways, and some not at all: then `offset` is 0.
struct place {
  __u64 offset;         // An address, unless `in_interpreter`.
  __u8 in_interpreter;  // The offset is from the thread's PyInterpreterState.
  __u8 indirect;        // What is there is a pointer to the variable.
};

enum frame_style {
  FRAMES_OBJECTS,       // Through 3.10: each frame is an object, and has its own call of the eval function.
  FRAMES_ENTRY_MARKED,  // 3.11: frames are on the data stack, and the first of each call is marked.
  FRAMES_ENTRY_SHIMS,   // From 3.12: each call starts with a frame that is not Python's.
};

// The largest part of each struct that the walker copies.
enum { THREAD_STATE_COPY = 512, FRAME_COPY = 256, CODE_COPY = 256, OBJECT_HEADER_COPY = 128 };

// Offsets in bytes. A member that the version lacks has 0, where 0 cannot be its offset.
struct python_layout {
  __u32 interpreter_next, interpreter_threads, interpreter_id, interpreter_stopper;
  __u32 thread_bound_mask, thread_active_mask, tlbc_index_mask;
  __u16 thread_size, thread_next, thread_interpreter, thread_id, thread_status;
  __u16 thread_frame, thread_cframe, thread_chunk, thread_chunk_top, thread_context_version;
  __u16 cframe_frame, cframe_previous, chunk_previous, chunk_size;
  __u16 frame_size, frame_previous, frame_code, frame_position, frame_owner, frame_is_entry, frame_tlbc_index;
  __u16 code_size, code_name, code_file, code_lines, code_first_line, code_version, code_bytecode, code_tlbc;
  __u16 tlbc_entries, object_type, object_size, bytes_data;
  __u16 text_length, text_state, text_ascii_data, text_compact_data;  // 0 where names are bytes: on 2.7.
  __u8 text_kind_shift, text_ascii_shift;
  __u8 frame_style, is_entry_mask, owner_mask, owner_thread, owner_generator, owner_last_python;
};

// One process's CPython runtime.
struct interpreter {
  __u64 interpreter_list;  // Where the first PyInterpreterState's address is.
  __u64 current_thread;    // Where the GIL holder's PyThreadState's address is. Through 3.11.
  __u64 code_type;
  struct place gil;
  struct place collecting;
  struct place code_counter;  // Moves whenever a code object is made.
  __u32 gil_size;
  __u32 generation;  // Changing it changes every code key, so that user space can forget the old ones.
  struct python_layout layout;
};

// ---- To user space ----

// A process between one fork or exec and the next exec or exit is an instance. Their numbers are never used again.
struct process {
  __u64 instance;
  __u64 memory;            // Its mm_struct, which changes before the exec is reported.
  __u64 executable_pages;  // Watched until it is known to be Python.
  __u64 collector;         // The thread state that was first seen in the current garbage collection.
  __u32 pid;
  __u32 announced;
  __u32 missed;  // Samples that came before it was known to be Python.
};

// All but the last two count sampling periods.
enum counter {
  COUNTER_TAKEN,
  COUNTER_RING_FULL,
  COUNTER_UNRECOGNISED,
  COUNTER_THINNED,
  COUNTER_EVENTS_LOST,
  COUNTER_UNTRACKED,
  COUNTER_COUNT,
};

struct counters {
  __u64 values[COUNTER_COUNT];
};

// In the order of pybpfprof::State.
enum thread_state {
  STATE_UNKNOWN,
  STATE_CPU,
  STATE_CPU_NO_GIL,
  STATE_RUN_QUEUE,
  STATE_GIL_WAIT,
  STATE_SLEEP,
  STATE_LOCK,
  STATE_NETWORK,
  STATE_FILE,
  STATE_POLL,
  STATE_CHILD,
  STATE_STOPPED,
  STATE_BLOCKED,
  STATE_COUNT,
};

enum event_kind {
  EVENT_PROCESS,
  EVENT_EXIT,
  EVENT_THREAD_EXIT,
  EVENT_NEW_CODE_PAGES,
  EVENT_CODE,
  EVENT_SAMPLE,
  EVENT_WAIT
};

// Pids and tids are those of the profiler's namespace. Times are CLOCK_MONOTONIC, in nanoseconds.
struct event_header {
  __u32 kind;
  __u32 tid;
  __u64 instance;
  __u64 time;
};

enum process_origin { ORIGIN_FOUND, ORIGIN_FORK, ORIGIN_EXEC };

// The header's tid is a thread through which the process can be read: its first, unless that has ended.
struct process_event {
  struct event_header header;
  __u64 parent;  // The instance that forked, or that this exec replaces. 0 if that was no target.
  char name[NAME_SIZE];
  __u32 pid;
  __u16 origin;
  __u16 inherited;  // It has a copy of its parent's `struct interpreter`.
};

struct exit_event {
  struct event_header header;
  __u64 missed;
};

enum code_part { PART_CODE, PART_NAME, PART_FILE, PART_LINES, PART_COUNT };

// Followed by a copy of each part's object, back to back. One that could not be copied has size 0.
struct code_event {
  struct event_header header;
  __u64 key;
  __u64 addresses[PART_COUNT];
  __u32 sizes[PART_COUNT];
};

enum frame_kind {
  FRAME_FUNCTION,
  FRAME_GENERATOR,
  FRAME_UNREADABLE,  // Its code object is paged out.
  // The frames before it, back to the last boundary, run in one call of the eval function. `key` is an address in
  // that call's C stack frame; through 3.9 it is the frame object's address. Sent if `settings.boundaries`.
  FRAME_BOUNDARY,
};

struct frame_record {
  __u64 key;
  __s32 position;  // f_lasti through 3.10; from 3.11, bytes from the start of the bytecode.
  __u32 kind;
};

enum stack_status { STACK_WHOLE, STACK_TRUNCATED, STACK_UNREADABLE };

// Followed by `frame_count` frame records, innermost first. A thread that leaves its CPU sends one with a waiting
// state and no periods; they follow in wait events.
struct sample_event {
  struct event_header header;
  __u64 switches;  // How often the thread has left a CPU. Orders its waits.
  __u64 thread_state;
  __u64 thread_ident;     // These two are the state's `thread_id` and `context_ver`, if there is one.
  __u64 context_version;  // From 3.7.
  __u32 periods;
  __u32 gil_blame;
  __u32 frame_count;
  __u8 state;
  __u8 status;
  __u8 holds_gil;
  __u8 collecting;
  char thread_name[NAME_SIZE];
};

enum { MAX_REGISTERS = 33, MAX_STACK_BYTES = 65536, MAX_KERNEL_FRAMES = 127 };

// Follows a sample's frame records if `settings.native` or `settings.kernel`. After it come the bytes of the user
// stack, then the kernel's return addresses, innermost first.
struct native_part {
  __u64 registers[MAX_REGISTERS];  // By DWARF number, then the program counter.
  __u64 stack_address;
  __u32 stack_size;
  __u16 kernel_size;  // In bytes.
  __u16 reached_limit;
};

// Time for the last stack that the thread sent as it left a CPU.
struct wait_event {
  struct event_header header;
  __u64 since;
  __u64 woken;  // Blocked from `since` to here, then in the run queue until the header's time.
  __u32 blocked_periods;
  __u32 queued_periods;
  __u32 gil_blame;
  __u32 state;
};
