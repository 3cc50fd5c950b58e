#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "capture/kernel_support.h"
#include "os/cgroup.h"
#include "os/privileges.h"
#include "os/proc.h"
#include "recorder/diagnosis.h"
#include "recorder/recorder.h"

namespace pybpfprof {
namespace {

Check check_from(const char* subject, const std::optional<Error>& problem, std::string otherwise) {
  return problem ? Check::failed(subject, *problem) : Check::ok(subject, std::move(otherwise));
}

Check proc_check() {
  try {
    check_proc_mount();
    return Check::ok("/proc", "shows this PID namespace; its processes and those below it can be profiled");
  } catch (const Error& error) {
    return Check::failed("/proc", error);
  }
}

void add_capabilities(std::vector<Check>& checks) {
  struct Use {
    int capability;
    const char* name;
    const char* purpose;
  };
  constexpr std::array<Use, 4> kOptional{{
      {CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "other users' processes"},
      {CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "interpreters in other users' private folders"},
      {CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "interpreters that were deleted or upgraded as they ran"},
      {CAP_SYSLOG, "CAP_SYSLOG", "the names of --kernel frames"},
  }};
  checks.push_back(check_from("capabilities", privilege_problem(), "CAP_BPF and CAP_PERFMON, for any recording"));
  if (checks.back().grade == Check::Grade::failed && !is_in_user_namespace()) {
    checks.back().remedy = "Run it with sudo, or with those two. Each of the following adds to what it can see.";
  }
  for (const auto& [capability, name, purpose] : kOptional) {
    const bool has = has_capability(capability);
    checks.push_back({has ? Check::Grade::ok : Check::Grade::limited, "capabilities",
                      fmt::format("{}{}, for {}", has ? "" : "no ", name, purpose)});
  }
}

// The kernel lowers its limit by itself when interrupts are slow.
Check perf_check() {
  const auto setting = [](std::string_view name) {
    const auto value = kernel_setting(name);
    return value ? std::to_string(*value) : "unknown";
  };
  if (const auto problem = rate_problem(Duration(std::chrono::seconds(1)) / kFocusedRate)) {
    return {Check::Grade::limited, "perf events", problem->what(), problem->remedy()};
  }
  return Check::ok("perf events", fmt::format("perf_event_paranoid is {}, and perf_event_max_sample_rate {}",
                                              setting("perf_event_paranoid"), setting("perf_event_max_sample_rate")));
}

Check cgroup_check() {
  const std::vector<CgroupMount> mounts = cgroup_mounts();
  if (mounts.empty()) {
    return {Check::Grade::limited, "cgroups", "none is mounted, so --cgroup and --container find nothing",
            "Mount them: mount -t cgroup2 none /sys/fs/cgroup. In a container, mount the host's."};
  }
  const char* kind = mounts.back().hierarchy == 0 ? "v2" : mounts.front().hierarchy == 0 ? "v2 beside v1" : "v1";
  return Check::ok("cgroups", fmt::format("{}, at {}", kind, mounts.front().folder));
}

// The verifier sees only the code that the options need, so each set of them is a program of its own.
Check trial(const char* subject, RecordOptions options) {
  options.target = {.pids = {getpid()}, .subprocesses = true};
  options.rate = 1;
  try {
    const Recorder recorder(options);
    return Check::ok(subject, "the programs load, and the timers start");
  } catch (const Error& error) {
    return Check::failed(subject, error);
  }
}

}  // namespace

bool any_failed(const std::vector<Check>& checks) {
  return std::ranges::count(checks, Check::Grade::failed, &Check::grade) > 0;
}

std::vector<Check> diagnose_machine() {
  const KernelNames kernel = KernelNames::running();
  std::vector<Check> checks{
      check_from("kernel", freeze_problem(), fmt::format("Linux {} ({})", kernel.upstream().text(), kernel.release)),
      check_from("BTF", btf_problem(), "/sys/kernel/btf/vmlinux"),
      check_from("lockdown", lockdown_problem(), "none that concerns BPF"),
      proc_check(),
      cgroup_check(),
      perf_check(),
  };
  add_capabilities(checks);
  if (!any_failed(checks)) checks.push_back(trial("CPU modes", {}));
  if (!any_failed(checks)) {
    checks.push_back(trial("wall modes", {.mode = Mode::wall}));
    checks.push_back(trial("--native", {.mode = Mode::wall, .native = true}));
  }
  return checks;
}

}  // namespace pybpfprof
