#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <span>

#include "analysis/frame_text.h"
#include "base/text.h"
#include "formats/dump_writers.h"

namespace pybpfprof {
namespace {

constexpr size_t kNamesShown = 8;
constexpr size_t kRepeatsShown = 3;

// "Thread a", or "20 threads a, b, c and 17 more".
std::string heading(std::string_view one, std::string_view many, std::span<const std::string> names) {
  if (names.size() == 1) return printable(fmt::format("{} {}", one, names.front()));
  const auto shown = names.first(std::min(names.size(), kNamesShown));
  const std::string more = shown.size() < names.size() ? fmt::format(" and {} more", names.size() - shown.size()) : "";
  return printable(fmt::format("{} {} {}{}", names.size(), many, fmt::join(shown, ", "), more));
}

void write_frames(std::ostream& out, const Profile& profile, std::span<const DumpedFrame> frames, size_t indent) {
  const std::string margin(indent, ' ');
  while (!frames.empty()) {
    const DumpedFrame& frame = frames.front();
    size_t repeats = std::ranges::find_if(frames, [&](const auto& other) { return other != frame; }) - frames.begin();
    if (repeats <= kRepeatsShown) repeats = 1;
    out << margin << printable(frame_text(profile, profile[frame.frame]))
        << (repeats > 1 ? fmt::format(", {} times\n", repeats) : "\n");
    for (const DumpedVariable& variable : frame.variables) {
      out << fmt::format("{}    {:<5} {} = {}\n", margin, variable.is_argument ? "arg" : "local",
                         printable(variable.name), printable(variable.value));
    }
    frames = frames.subspan(repeats);
  }
}

void write_threads(std::ostream& out, const Profile& profile, const DumpedProcess& process, const ThreadGroup& group) {
  std::map<std::pair<State, bool>, std::vector<std::string>> by_state;
  for (const DumpedThread& thread : group.threads) {
    by_state[{thread.state, thread.holds_gil}].push_back(fmt::format("{} \"{}\"", thread.tid, thread.name));
  }
  out << '\n';
  for (const auto& [key, names] : by_state) {
    const auto [state, holds_gil] = key;
    const std::string_view gil = process.has_gil ? ", holds the GIL" : ", attached";
    out << fmt::format("  {}: {}{}\n", heading("Thread", "threads", names),
                       state == State::unknown ? "not seen in time" : name_of(state), holds_gil ? gil : "");
  }
  write_frames(out, profile, group.frames, 4);
  if (group.kept_running) out << "    No locals: the thread was running.\n";
}

void write_tasks(std::ostream& out, const Profile& profile, const TaskGroup& group, size_t indent) {
  std::vector<std::string> names = group.names;
  for (std::string& name : names) name = fmt::format("\"{}\"", name);
  out << std::string(indent, ' ') << heading("Task", "tasks", names) << (group.is_running ? ": running\n" : "\n");
  std::vector<DumpedFrame> frames;
  frames.reserve(group.frames.size());
  for (const FrameId frame : group.frames) frames.push_back({frame});
  write_frames(out, profile, frames, indent + 2);
  for (const TaskGroup& child : group.children) write_tasks(out, profile, child, indent + 4);
}

}  // namespace

void write_dump_text(std::ostream& out, const Dump& dump) {
  const Profile& profile = dump.profile;
  for (const DumpedProcess& process : dump.processes) {
    const std::string container = container_text(profile, process.id);
    out << (&process == &dump.processes.front() ? "" : "\n")
        << printable(fmt::format("Process {}, Python {}{}", process_text(profile, process.id),
                                 profile[profile[process.id].python_version],
                                 container.empty() ? "" : ", container " + container))
        << '\n';
    for (const ThreadGroup& group : process.threads) write_threads(out, profile, process, group);
    for (const TaskGroup& group : process.tasks) write_tasks(out << '\n', profile, group, 2);
    if (process.tasks_changed) {
      out << fmt::format("\n  Left out, as they changed while being read: {} of the tasks.\n", process.tasks_changed);
    } else if (dump.has_tasks && process.tasks.empty()) {
      out << "\n  No asyncio tasks were found.\n";
    }
  }
}

}  // namespace pybpfprof
