#pragma once

#include <memory>

#include "resolve/native_stacks.h"
#include "resolve/process_table.h"
#include "resolve/python_stacks.h"
#include "resolve/sample_observer.h"
#include "resolve/thread_names.h"

namespace pybpfprof {

struct ResolveOptions {
  Mode mode = Mode::cpu;
  Duration period{};
  bool no_idle = false;
  bool timeline = false;
  bool native = false;
  bool native_all = false;
};

// Adds samples and waits to the current window's profile.
class Resolver {
 public:
  Resolver(const ResolveOptions& options, ProcessTable& processes);

  void on_recognised(TrackedProcess& process);
  void on(const SampleEvent& event);
  void on(const wait_event& event);
  void on(const ThreadExit& event);

  Profile& profile() { return window_->profile; }
  PythonStacks& python_stacks() { return window_->python; }
  ProcessId id_of(TrackedProcess& process);
  ThreadId id_of(TrackedProcess& process, int tid, TrackedThread& thread);
  ProcessTable& processes() { return processes_; }
  ThreadNames& thread_names() { return thread_names_; }
  const ThreadNames& thread_names() const { return thread_names_; }

  // At most one. Null for none.
  void set_observer(SampleObserver* observer) { observer_ = observer; }

  // Periods of this window that --no-idle has left out.
  uint64_t idle_periods() const { return window_->idle_periods; }

  // What the timeline counts from.
  void set_window_start(TimePoint start) { window_->start = start; }

  // Ends the window and begins the next. Threads that are asleep keep their stacks.
  Profile next_window();

 private:
  struct Window {
    explicit Window(uint64_t number) : number(number), python(profile, number) {}

    uint64_t number;
    Profile profile;
    PythonStacks python;
    TimePoint start;
    uint64_t idle_periods = 0;
  };

  TrackedProcess* sampled_process(const event_header& header, uint64_t periods);
  ResolvedStack stack_of(const SampleEvent& event, TrackedProcess& process, TrackedThread& thread);
  void note_os_name(TrackedProcess& process, const sample_event& sample, TrackedThread& thread);
  void add(const SampleKey& key, const Weight& weight, std::string_view flaw, TimePoint end, TrackedThread& thread);

  ResolveOptions options_;
  ProcessTable& processes_;
  std::unique_ptr<Window> window_;
  NativeStacks native_{options_.native_all};
  ThreadNames thread_names_{processes_};
  SampleObserver* observer_ = nullptr;
};

}  // namespace pybpfprof
