#include "formats/html.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <ostream>
#include <protozero/varint.hpp>

#include "formats/escape.h"
#include "formats/gzip.h"
#include "formats/page_assets.h"
#include "formats/text_report.h"

namespace pybpfprof {
namespace {

using Json = nlohmann::json;

// Base64 cannot close a tag, so nothing that a target named is ever parsed as HTML.
std::string packed(std::string_view bytes) { return absl::Base64Escape(gzip(bytes)); }

// A table of the page's data, whose rows are numbered in the order of their first use.
template <typename Key>
struct PageTable {
  template <typename MakeRow>
  uint32_t number(const Key& key, const MakeRow& make_row) {
    const auto [entry, added] = numbers.try_emplace(key, numbers.size());
    if (added) rows.push_back(make_row());
    return entry->second;
  }

  absl::flat_hash_map<Key, uint32_t> numbers;
  Json rows = Json::array();
};

// One profile as page/model.js reads it: tables in JSON, and its samples appended to `numbers` as varints.
Json page_recording(const Profile& profile, std::string& numbers) {
  const CallPaths paths(profile, {.state_markers = false});
  const auto append = [&](uint64_t number) { protozero::add_varint_to_buffer(&numbers, number); };

  PageTable<std::string> files;
  PageTable<std::pair<std::string, Frame>> functions;
  for (const PathFrame& shown : paths.frames()) {
    const Frame function = at_granularity(shown.frame, Granularity::function);
    const bool has_source = function.library == LibraryId{};
    const std::string file = has_source ? std::string(profile[function.file]) : frame_place(profile, function);
    append(functions.number({shown.name, function}, [&] {
      const uint32_t place = files.number(file, [&] { return Json::array({file, short_path(file)}); });
      return Json::array({shown.name, place, has_source ? function.first_line : 0, shown.category});
    }));
    append(has_source ? std::max(shown.frame.line, 0) : 0);
  }

  PageTable<ThreadId> threads;
  std::span<const uint32_t> previous;
  for (const auto& [frames, sample] : paths.paths()) {
    const size_t shared = shared_depth(std::exchange(previous, frames), frames);
    append(shared);
    append(frames.size() - shared);
    for (const uint32_t frame : frames.subspan(shared)) append(frame);
    append(threads.number(sample->key.thread, [&, id = sample->key.thread] {
      const ProcessId process = profile[id].process;
      return Json{{"thread", thread_text(profile, id)},
                  {"process", process_text(profile, process)},
                  {"program", profile[profile[process].name]},
                  {"container", container_text(profile, process)},
                  {"python", profile[profile[process].python_version]}};
    }));
    append(static_cast<uint64_t>(sample->key.state));
    append(sample->weight.periods);
    append(sample->weight.gil_blame);
  }

  size_t summed_depth = 0;
  for (const CallPath& path : paths.paths()) summed_depth += path.frames.size();
  return {{"files", std::move(files.rows)},      {"functions", std::move(functions.rows)},
          {"threads", std::move(threads.rows)},  {"frameCount", paths.frames().size()},
          {"sampleCount", paths.paths().size()}, {"summedDepth", summed_depth}};
}

// Many processes side by side are too thin to read, so then the page opens with those of one name together.
std::string opening_groups(const Profile& profile, const ViewOptions& view) {
  constexpr size_t kMostSideBySide = 8;
  const bool crowded = !view.by && sampled_processes(profile) > kMostSideBySide;
  std::string by;
  for (const Group group : view.by.value_or(view.baseline ? std::vector<Group>{} : default_groups(profile))) {
    by.append(by.empty() ? "" : ",").append(crowded && group == Group::process ? "program" : name_of(group));
  }
  return by;
}

Json page_header(const Profile& profile, const ViewOptions& view) {
  const RecordingInfo& info = profile.info;
  Json header = {
      {"title", describe_recording(profile)},
      {"start", std::chrono::duration_cast<std::chrono::milliseconds>(info.start.time_since_epoch()).count()},
      {"period", to_seconds(info.period)},
      {"gaps", describe_gaps(info)},
      {"lostShare", 100.0 * lost_samples(info) / std::max<uint64_t>(info.samples_taken, 1)},
      {"sources", profile.sources}};
  for (size_t i = 0; i < kStateCount; ++i) {
    const auto state = static_cast<State>(i);
    header["states"].push_back({{"name", name_of(state)}, {"waiting", is_waiting(state)}});
  }
  for (const Measure measure : {Measure::threads, Measure::tasks, Measure::gil_blame}) {
    header["measures"][std::string(name_of(measure))] = describe(measure, info);
  }
  header["defaults"] = {{"by", opening_groups(profile, view)},
                        {"weight", name_of(view.measures(profile).front())},
                        {"granularity", view.granularity == Granularity::line ? "line" : "function"},
                        {"direction", view.inverted ? "inverted" : "top-down"}};
  return header;
}

// For viewers that run no scripts, such as a mail program or a CI server's preview.
std::string plain_summary(const Profile& profile, Measure measure) {
  return markup_lines(top_functions_text(profile, 30, measure));
}

}  // namespace

void write_html(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  std::string numbers;
  Json data = page_header(profile, view);
  data["recordings"].push_back(page_recording(profile, numbers));
  if (view.baseline) data["recordings"].push_back(page_recording(*view.baseline->profile, numbers));
  data["scale"] = view.baseline ? view.baseline->scale : 1;
  const std::string title = describe_recording(profile);
  out << fmt::format(fmt::runtime(page_assets::kPage),
                     fmt::arg("title", markup_text(title.empty() ? "Profile" : title)),
                     fmt::arg("style", page_assets::kStyle), fmt::arg("script", page_assets::kScript),
                     fmt::arg("summary", view.baseline ? "" : plain_summary(profile, view.measures(profile).front())),
                     fmt::arg("verdict", markup_lines(view.baseline ? view.baseline->verdict : "")),
                     fmt::arg("tables", packed(data.dump(-1, ' ', false, Json::error_handler_t::replace))),
                     fmt::arg("numbers", packed(numbers)));
}

}  // namespace pybpfprof
