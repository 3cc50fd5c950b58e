#include <fmt/core.h>

#include <ostream>

#include "analysis/timeline.h"
#include "formats/escape.h"
#include "formats/trace.h"

namespace pybpfprof {

void write_trace_json(std::ostream& out, const Profile& profile) {
  constexpr int kPidLimit = 1 << 22;  // The kernel's. Tracks that are no thread get ids above it.
  const Timeline timeline(profile);
  std::vector<std::string> labels;
  for (const SliceLabel& label : timeline.labels()) {
    const std::string place =
        label.place.empty() ? "" : fmt::format(R"(,"args":{{"at":{}}})", json_string(label.place));
    labels.push_back(fmt::format(R"(,"name":{},"cat":"{}"{})", json_string(label.name), label.category, place));
  }

  out << R"({"displayTimeUnit":"ms","traceEvents":[)";
  std::string_view separator = "\n";
  for (const Track& track : timeline.tracks()) {
    const Process& process = profile[track.process];
    const int64_t tid = track.thread ? profile[*track.thread].tid : int64_t{kPidLimit} + process.pid;
    const std::string ids = fmt::format(R"("pid":{},"tid":{})", process.pid, tid);
    for (const auto& [kind, name] : {std::pair("process_name", std::string(profile[process.name])),
                                     std::pair("thread_name", timeline.name_of(track))}) {
      out << std::exchange(separator, ",\n")
          << fmt::format(R"({{"ph":"M",{},"name":"{}","args":{{"name":{}}}}})", ids, kind, json_string(name));
    }
    timeline.walk(track, [&](Duration time, std::optional<uint32_t> label) {
      out << fmt::format(",\n{{\"ph\":\"{}\",{},\"ts\":{}.{:03}{}}}", label ? 'B' : 'E', ids, time.count() / 1000,
                         time.count() % 1000, label ? std::string_view(labels[*label]) : "");
    });
  }
  out << "\n]}\n";
}

}  // namespace pybpfprof
