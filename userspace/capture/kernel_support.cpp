#include "capture/kernel_support.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <tuple>

#include "os/proc.h"

namespace pybpfprof {
namespace {

constexpr const char* kPrivilegeRemedy = "Run it with sudo. In a container, add the capabilities that BPF needs.";
constexpr const char* kKernelRemedy = "Use Linux 6.1.36 or later, with CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_EVENTS.";

using KernelRelease = std::tuple<int, int, int>;

KernelRelease parse_release(std::string_view text) {
  KernelRelease release{};
  auto& [major, minor, patch] = release;
  std::sscanf(std::string(text).c_str(), "%d.%d.%d", &major, &minor, &patch);
  return release;
}

}  // namespace

bool kernel_can_freeze(std::string_view release, std::string_view build) {
  constexpr std::string_view kDebian = "Debian ";
  const size_t debian = build.find(kDebian);
  const KernelRelease upstream = parse_release(debian == build.npos ? release : build.substr(debian + kDebian.size()));
  return (upstream >= KernelRelease{5, 19, 0} && upstream < KernelRelease{6, 1, 36}) ||
         (upstream >= KernelRelease{6, 2, 0} && upstream < KernelRelease{6, 3, 10});
}

void check_kernel(Duration period) {
  utsname system{};
  uname(&system);
  if (kernel_can_freeze(system.release, system.version)) {
    throw Error(fmt::format("Linux {} can freeze when BPF reads user memory", system.release),
                "Upgrade to 6.1.36 or a later 6.1, or to 6.3.10 or later.");
  }
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    throw Error("this kernel has no BTF (/sys/kernel/btf/vmlinux is missing)",
                "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y. In a container, mount /sys.");
  }
  const auto limit = read_system_file("/proc/sys/kernel/perf_event_max_sample_rate");
  const long rate = std::chrono::seconds(1) / period;
  if (limit && rate > std::stol(*limit)) {
    throw Error(fmt::format("this kernel allows at most {} samples a second", std::stol(*limit)),
                "Lower --rate, or raise the sysctl kernel.perf_event_max_sample_rate.");
  }
}

Error load_error(int code) {
  if (code == EPERM) return {"no privilege to load BPF programs", kPrivilegeRemedy};
  return os_error(
      "the kernel refused the BPF programs",
      fmt::format("{} With PYBPFPROF_DEBUG=1 in the environment, the kernel's reasons are shown.", kKernelRemedy),
      code);
}

Error timer_error(int code) {
  const bool forbidden = code == EACCES || code == EPERM;
  return os_error("cannot start the sampling timer (perf_event_open)", forbidden ? kPrivilegeRemedy : kKernelRemedy,
                  code);
}

}  // namespace pybpfprof
