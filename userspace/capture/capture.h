#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "base/unique_fd.h"
#include "capture/cpu_timers.h"
#include "events/event.h"

struct programs;
struct ring_buffer;

namespace pybpfprof {

// The kernel side of a recording. Nothing is pinned, so all of it goes when this object or the process does.
class Capture {
 public:
  using Handler = std::function<void(const Event&)>;

  // `wanted` holds the pids or cgroup ids of the target. The sizes, seed and wait rules in `chosen` are filled in
  // here. Processes are followed from the first scan(). Throws Error.
  Capture(const settings& chosen, const std::vector<uint64_t>& wanted, Handler handler);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  // Readable when a drain() should not wait for the next regular one.
  int fd() const { return epoll_.get(); }

  // Hands every event so far to the handler, in order.
  void drain();

  // Reports each target process that has not been reported yet.
  void scan();

  // Visits the threads that are off their CPUs. Only if the settings record waits. False if a page has hung it.
  bool snapshot(snapshot_purpose purpose);
  bool snapshot_wanted() const;

  void set_sampling(bool on);

  // Whether a thread's first sample makes fd() readable.
  void set_wake_for_new_threads(bool on);

  // From now on the instance is sampled. Returns false if the kernel has no room for it.
  bool install(Instance instance, const interpreter& python);
  void uninstall(Instance instance);

  counters read_counters() const;
  absl::flat_hash_set<Instance> live_instances() const;
  CpuTimers& timers() { return *timers_; }

 private:
  void configure(const settings& chosen, size_t wanted_count, int cpu_count);
  void collect_perf_records();
  void deliver_perf_records(TimePoint until);
  static int on_record(void* self, void* data, size_t size);

  Handler handler_;
  std::unique_ptr<programs, void (*)(programs*)> programs_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  UniqueFd epoll_;
  std::unique_ptr<CpuTimers> timers_;
  std::deque<CpuTimers::Record> perf_records_;
  TimePoint perf_collected_;
  TimePoint drain_began_;
  std::exception_ptr handler_error_;  // It cannot pass through libbpf.
};

}  // namespace pybpfprof
