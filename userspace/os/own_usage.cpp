#include "os/own_usage.h"

#include <filesystem>

#include "os/proc.h"

namespace pybpfprof {

Duration cpu_time_of(const rusage& usage) {
  return std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

OwnUsage own_usage() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  // Not ru_maxrss, which starts from the size of whatever process forked us.
  const long peak_kib = field_of(read_system_file("/proc/self/status").value_or(""), "VmHWM").value_or(0);
  OwnUsage own{cpu_time_of(usage), static_cast<uint64_t>(peak_kib) * 1024};
  std::error_code ignored;
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fdinfo", ignored)) {
    own.bpf_bytes += field_of(read_system_file(descriptor.path()).value_or(""), "memlock").value_or(0);
  }
  return own;
}

}  // namespace pybpfprof
