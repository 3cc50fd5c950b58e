#include "capture/kernel_support.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "os/privileges.h"
#include "os/proc.h"

namespace pybpfprof {
namespace {

constexpr const char* kKernelRemedy = "Use Linux 6.1.36 or later, with CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_EVENTS.";
// From here a perf_event program may use a hash map that is not preallocated. Red Hat backports such things, so this
// explains a refusal, and is never the reason for one.
constexpr KernelRelease kOldestKernel{6, 1, 0};

KernelRelease parse_release(std::string_view text) {
  KernelRelease release;
  std::sscanf(std::string(text).c_str(), "%d.%d.%d", &release.major, &release.minor, &release.patch);
  return release;
}

std::string first_line_of(const std::string& path) {
  const std::string text = read_system_file(path).value_or("");
  return text.substr(0, text.find('\n'));
}

// The capabilities are there, and yet the call was forbidden.
Error policy_error(std::string_view call, int code) {
  return os_error(fmt::format("a security policy forbids {}()", call),
                  has_seccomp_filter()
                      ? "A seccomp filter is in force. Allow bpf and perf_event_open in the container's or the unit's."
                      : "See the audit log of SELinux or AppArmor, and allow the call there.",
                  code);
}

}  // namespace

std::string KernelRelease::text() const { return fmt::format("{}.{}.{}", major, minor, patch); }

bool KernelRelease::can_freeze() const {
  return (*this >= KernelRelease{5, 19, 0} && *this < KernelRelease{6, 1, 36}) ||
         (*this >= KernelRelease{6, 2, 0} && *this < KernelRelease{6, 3, 10});
}

// Not from uname(), which a process's personality can make say 2.6.
KernelNames KernelNames::running() {
  return {first_line_of("/proc/sys/kernel/osrelease"), first_line_of("/proc/sys/kernel/version"),
          first_line_of("/proc/version_signature")};
}

KernelRelease KernelNames::upstream() const {
  const KernelRelease named = parse_release(release);
  // "#1 SMP Debian 6.1.55-1 (2023-09-29)", perhaps with an epoch; "Ubuntu 6.1.0-1036.36-oem 6.1.78".
  const size_t debian = build.find("Debian ");
  const std::string package = debian == build.npos ? "" : build.substr(0, build.find(" (", debian));
  for (const std::string& text : {package, signature}) {
    const KernelRelease stated = parse_release(text.substr(text.find_last_of(" :") + 1));
    if (stated.major == named.major && stated.minor == named.minor && stated > named) return stated;
  }
  return named;
}

std::optional<long> kernel_setting(std::string_view name) {
  const std::string text = first_line_of(fmt::format("/proc/sys/kernel/{}", name));
  return text.empty() ? std::nullopt : std::optional(std::strtol(text.c_str(), nullptr, 10));
}

std::optional<Error> freeze_problem() {
  const KernelRelease release = KernelNames::running().upstream();
  if (release == KernelRelease{}) {
    return Error("cannot tell whether this kernel is safe: /proc/sys/kernel/osrelease is unreadable",
                 "Mount all of /proc. In a systemd unit, leave out ProcSubset=pid.");
  }
  if (!release.can_freeze()) return std::nullopt;
  return Error(fmt::format("Linux {} can freeze when BPF reads user memory", release.text()),
               "Upgrade to 6.1.36 or a later 6.1, or to 6.3.10 or later.");
}

std::optional<Error> btf_problem() {
  if (access("/sys/kernel/btf/vmlinux", R_OK) == 0) return std::nullopt;
  return Error("this kernel has no BTF (/sys/kernel/btf/vmlinux is missing)",
               "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y. In a container, mount /sys.");
}

std::optional<Error> privilege_problem() {
  if (is_in_user_namespace()) {
    return Error("no privilege to load BPF programs: capabilities do not count in a user namespace",
                 "Run it with sudo on the host, or in a container that is not rootless and has the host's users.");
  }
  const bool has_bpf = has_capability(CAP_BPF);
  const bool has_perfmon = has_capability(CAP_PERFMON);
  if (has_bpf && has_perfmon) return std::nullopt;
  const char* missing = has_bpf ? "CAP_PERFMON is" : has_perfmon ? "CAP_BPF is" : "CAP_BPF and CAP_PERFMON are";
  return Error(fmt::format("no privilege to load BPF programs: {} missing", missing),
               "Run it with sudo, or give it the capabilities that `pybpfprof doctor` lists.");
}

std::optional<Error> lockdown_problem() {
  if (first_line_of("/sys/kernel/security/lockdown").find("[confidentiality]") == std::string::npos) {
    return std::nullopt;
  }
  return Error("the kernel is locked down for confidentiality, so BPF may not read its memory",
               "Boot with lockdown=integrity, which is enough for Secure Boot.");
}

std::optional<Error> rate_problem(Duration period) {
  const long rate = std::chrono::seconds(1) / period;
  const long limit = kernel_setting("perf_event_max_sample_rate").value_or(rate);
  if (rate <= limit) return std::nullopt;
  return Error(fmt::format("this kernel allows at most {} samples a second", limit),
               "Lower --rate, or raise the sysctl kernel.perf_event_max_sample_rate.");
}

void check_kernel(Duration period) {
  for (const auto& problem : {freeze_problem(), btf_problem(), rate_problem(period)}) {
    if (problem) throw Error(*problem);
  }
}

Error load_error(int code) {
  for (const auto& problem : {privilege_problem(), lockdown_problem()}) {
    if (problem) return *problem;
  }
  if (code == EPERM) return policy_error("bpf", code);
  if (const KernelRelease release = KernelNames::running().upstream(); release < kOldestKernel) {
    return {fmt::format("Linux {} is too old for the BPF programs", release.text()), kKernelRemedy};
  }
  return os_error(
      "the kernel refused the BPF programs",
      fmt::format("{} With PYBPFPROF_DEBUG=1 in the environment, the kernel's reasons are shown.", kKernelRemedy),
      code);
}

Error timer_error(int code) {
  if (code != EACCES && code != EPERM) {
    return os_error("cannot start the sampling timer (perf_event_open)", kKernelRemedy, code);
  }
  // Debian and Ubuntu have added the levels above 2.
  if (const long level = kernel_setting("perf_event_paranoid").value_or(0);
      level > 2 && !has_capability(CAP_SYS_ADMIN)) {
    return {fmt::format("kernel.perf_event_paranoid is {}, at which this kernel wants CAP_SYS_ADMIN", level),
            "Run it with sudo, add that capability, or set the sysctl to 2."};
  }
  return policy_error("perf_event_open", code);
}

}  // namespace pybpfprof
