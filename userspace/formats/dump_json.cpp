#include <nlohmann/json.hpp>
#include <ostream>

#include "analysis/frame_text.h"
#include "formats/dump_writers.h"

namespace pybpfprof {
namespace {

using DumpJson = nlohmann::ordered_json;

DumpJson frame_json(const Profile& profile, FrameId id) {
  const Frame& frame = profile[id];
  DumpJson result{{"kind", name_of(frame.kind)}, {"name", frame_name(profile, frame)}};
  if (frame.file != StringId{} || frame.kind == FrameKind::python) {
    result["file"] = profile[frame.file];
    result["line"] = frame.line;
  }
  if (frame.library != LibraryId{}) result["library"] = profile[profile[frame.library].path];
  return result;
}

DumpJson threads_json(const Dump& dump, const ThreadGroup& group) {
  DumpJson result{{"threads", DumpJson::array()}, {"frames", DumpJson::array()}};
  for (const auto& [tid, name, state, holds_gil] : group.threads) {
    result["threads"].push_back({{"tid", tid},
                                 {"name", name},
                                 {"state", state == State::unknown ? "unknown" : name_of(state)},
                                 {"holds_gil", holds_gil}});
  }
  for (const auto& [id, variables] : group.frames) {
    DumpJson frame = frame_json(dump.profile, id);
    for (const auto& [name, value, is_argument] : variables) frame[is_argument ? "arguments" : "locals"][name] = value;
    result["frames"].push_back(std::move(frame));
  }
  if (dump.has_locals) result["kept_running"] = group.kept_running;
  return result;
}

DumpJson tasks_json(const Profile& profile, const std::vector<TaskGroup>& groups) {
  DumpJson result = DumpJson::array();
  for (const TaskGroup& group : groups) {
    DumpJson frames = DumpJson::array();
    for (const FrameId frame : group.frames) frames.push_back(frame_json(profile, frame));
    result.push_back({{"names", group.names},
                      {"running", group.is_running},
                      {"frames", std::move(frames)},
                      {"children", tasks_json(profile, group.children)}});
  }
  return result;
}

}  // namespace

void write_dump_json(std::ostream& out, const Dump& dump) {
  const Profile& profile = dump.profile;
  DumpJson result{{"processes", DumpJson::array()}, {"skipped", DumpJson::array()}, {"notes", profile.info.notes}};
  for (const DumpedProcess& dumped : dump.processes) {
    const Process& process = profile[dumped.id];
    DumpJson entry{{"pid", process.pid},
                   {"name", profile[process.name]},
                   {"python", profile[process.python_version]},
                   {"container", profile[process.container]},
                   {"pod", profile[process.pod]},
                   {"stacks", DumpJson::array()}};
    for (const ThreadGroup& group : dumped.threads) entry["stacks"].push_back(threads_json(dump, group));
    if (dump.has_tasks) {
      entry["tasks"] = tasks_json(profile, dumped.tasks);
      entry["tasks_changed"] = dumped.tasks_changed;
    }
    result["processes"].push_back(std::move(entry));
  }
  for (const auto& [pid, name, reason] : profile.info.skipped) {
    result["skipped"].push_back({{"pid", pid}, {"name", name}, {"reason", reason}});
  }
  out << result.dump(2, ' ', true) << '\n';  // As ASCII, so that a terminal finds no control character in it.
}

}  // namespace pybpfprof
