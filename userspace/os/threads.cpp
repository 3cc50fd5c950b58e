#include "os/threads.h"

#include <fmt/core.h>

#include <ctime>
#include <filesystem>

#include "os/proc.h"

namespace pybpfprof {
namespace {

std::string read_thread_file(int pid, int tid, std::string_view name) {
  return read_proc_file(pid, fmt::format("task/{}/{}", tid, name)).value_or("");
}

}  // namespace

std::vector<int> threads_of(int pid) {
  std::vector<int> tids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid), error), end; !error && entry != end;
       entry.increment(error)) {
    tids.push_back(std::stoi(entry->path().filename()));
  }
  return tids;
}

bool thread_lives(int pid, int tid) { return field_of(read_thread_file(pid, tid, "status"), "VmSize").has_value(); }

// A thread's state changes before it leaves its CPU. Only `syscall` waits until it has.
bool is_blocked_since(int pid, int tid, uint64_t switches) {
  const std::string call = read_thread_file(pid, tid, "syscall");
  if (call.empty() || call.starts_with("running")) return false;
  const std::string status = read_thread_file(pid, tid, "status");
  const auto voluntary = field_of(status, "voluntary_ctxt_switches");
  const auto forced = field_of(status, "nonvoluntary_ctxt_switches");
  return voluntary && forced && static_cast<uint64_t>(*voluntary + *forced) == switches;
}

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace pybpfprof
