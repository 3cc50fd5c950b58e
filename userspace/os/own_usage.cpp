#include "os/own_usage.h"

#include <filesystem>

#include "os/proc.h"

namespace pybpfprof {

namespace {

// The child that reads DWARF for --native. Pages that it shares with us count twice.
void add_sandbox(OwnUsage& own, long pid) {
  const std::string folder = "/proc/" + std::to_string(pid);
  const std::string status = read_system_file(folder + "/status").value_or("");
  if (!status.starts_with("Name:\tpybpfprof-dwarf\n")) return;
  own.peak_resident_bytes += field_of(status, "VmHWM").value_or(0) * 1024;
  own.cpu_time += Duration(std::atoll(read_system_file(folder + "/schedstat").value_or("").c_str()));
}

}  // namespace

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
    const std::string details = read_system_file(descriptor.path()).value_or("");
    own.bpf_bytes += field_of(details, "memlock").value_or(0);
    if (const auto pid = field_of(details, "Pid")) add_sandbox(own, *pid);
  }
  return own;
}

}  // namespace pybpfprof
