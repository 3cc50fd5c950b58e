#include "recorder/targets.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/container.h"
#include "os/proc.h"

namespace pybpfprof {
namespace {

void add_cgroup(CapturePlan& plan, const Cgroup& cgroup) {
  if (!plan.wanted.empty() && cgroup.hierarchy != plan.chosen.cgroup_hierarchy) {
    throw Error("the cgroups are in different hierarchies", "Name cgroups that are below one mount point.");
  }
  plan.chosen.cgroup_hierarchy = cgroup.hierarchy;
  plan.wanted.push_back(cgroup.id);
}

}  // namespace

int process_with_id(int id) {
  const auto pid = field_of(read_proc_file(id, "status").value_or(""), "Tgid");
  if (!pid) {
    throw Error(fmt::format("there is no process {}", id),
                "Check the pid with ps. For a process in a container, give the pid that it has here.");
  }
  return *pid;
}

CapturePlan plan_capture(const RecordOptions& options) {
  check_proc_mount();
  const Target& target = options.target;
  CapturePlan plan;
  plan.chosen.period = (Duration(std::chrono::seconds(1)) / options.rate).count();
  plan.chosen.target_kind = target.all_python ? TARGET_ALL : target.is_wide() ? TARGET_CGROUPS : TARGET_PIDS;
  plan.chosen.follow_forks = target.subprocesses || !target.command.empty();
  plan.chosen.record_cpu = options.mode != Mode::off_cpu;
  plan.chosen.record_waits = records_waits(options.mode);
  plan.chosen.ignore_switches = options.one_look;
  plan.chosen.only_with_gil = options.mode == Mode::gil;
  plan.chosen.boundaries = plan.chosen.native = options.native;
  plan.chosen.kernel = options.kernel;
  for (const int id : target.pids) plan.wanted.push_back(process_with_id(id));
  for (const std::string& path : target.cgroups) add_cgroup(plan, find_cgroup(path));
  for (const std::string& id : target.containers) {
    for (const Cgroup& cgroup : find_container(id, cgroup_mounts())) add_cgroup(plan, cgroup);
  }
  return plan;
}

std::string describe(const Target& target) {
  if (!target.command.empty()) return valid_utf8(std::filesystem::path(target.command.front()).filename().string());
  if (target.all_python) return "all Python";
  if (!target.pids.empty()) {
    return fmt::format("pid {}{}", fmt::join(target.pids, ", "), target.subprocesses ? " and subprocesses" : "");
  }
  std::vector<std::string> names;
  names.reserve(target.cgroups.size() + target.containers.size());
  for (const std::string& path : target.cgroups) names.push_back("cgroup " + path);
  for (const std::string& id : target.containers) names.push_back("container " + id);
  return valid_utf8(fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace pybpfprof
