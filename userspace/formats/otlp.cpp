#include "formats/otlp.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "analysis/measure.h"

namespace pybpfprof {
namespace otlp {
namespace {

using protozero::pbf_writer;

// Field numbers of opentelemetry/proto/{profiles/v1development,common/v1,resource/v1}.
// clang-format off
struct RequestField { enum { resource_profiles = 1, dictionary }; };
struct DictionaryField { enum { mapping = 1, location, function, link, string, attribute, stack }; };
struct ResourceProfilesField { enum { resource = 1, scope_profiles }; };
struct ResourceField { enum { attribute = 1 }; };
struct ScopeProfilesField { enum { scope = 1, profile }; };
struct ScopeField { enum { name = 1, version }; };
struct ProfileField { enum { sample_type = 1, sample, time, duration, period_type, period, id }; };
struct ValueTypeField { enum { type = 1, unit }; };
struct SampleField { enum { stack = 1, attributes, values = 4 }; };
struct StackField { enum { locations = 1 }; };
struct MappingField { enum { memory_limit = 2, filename = 4, attributes }; };
struct LocationField { enum { mapping = 1, address, line, attributes }; };
struct LineField { enum { function = 1, line }; };
struct FunctionField { enum { name = 1, filename = 3, start_line }; };
struct LinkField { enum { trace_id = 1, span_id }; };
struct KeyValueField { enum { key = 1, value }; };
struct AnyValueField { enum { string = 1, integer = 3 }; };
// clang-format on

template <typename Fill>
std::string message(const Fill& fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

void add_nonzero(pbf_writer& writer, uint32_t field, int64_t number) {
  if (number != 0) writer.add_int64(field, number);
}

std::string any_value(std::string_view text) {
  return message([&](pbf_writer& value) { value.add_string(AnyValueField::string, text.data(), text.size()); });
}

std::string any_value(int64_t number) {
  return message([&](pbf_writer& value) { value.add_int64(AnyValueField::integer, number); });
}

// A table of the dictionary. The protocol wants no duplicates, and the zero value first.
class Table {
 public:
  explicit Table(uint32_t field, std::string_view zero = {}) : field_(field) { index(zero); }

  int32_t index(std::string_view entry) {
    const auto [known, added] = indexes_.try_emplace(std::string(entry), indexes_.size());
    if (added) pbf_writer(bytes_).add_bytes(field_, known->first);
    return known->second;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  uint32_t field_;
  absl::flat_hash_map<std::string, int32_t> indexes_;
  std::string bytes_;
};

class Dictionary {
 public:
  explicit Dictionary(const Profile& profile) : profile_(profile) {}

  std::string value_type(std::string_view type, std::string_view unit) {
    return message([&](pbf_writer& writer) {
      writer.add_int32(ValueTypeField::type, strings_.index(type));
      writer.add_int32(ValueTypeField::unit, strings_.index(unit));
    });
  }

  int32_t stack(StackId id) {
    return stacks_.index(message([&](pbf_writer& writer) {
      protozero::packed_field_int32 locations(writer, StackField::locations);
      for (; id != StackId{}; id = profile_[id].caller) locations.add_element(location(profile_[id].frame));
    }));
  }

  const std::vector<int32_t>& attributes(const SampleKey& key) {
    const auto [entry, added] = sample_attributes_.try_emplace(SampleKey{{}, key.thread, key.state});
    std::vector<int32_t>& indexes = entry->second;
    if (!added) return indexes;
    const Thread& thread = profile_[key.thread];
    if (const int pid = profile_[thread.process].pid) indexes.push_back(attribute("process.pid", pid));
    if (thread.tid != 0) indexes.push_back(attribute("thread.id", thread.tid));
    if (thread.name != StringId{}) indexes.push_back(attribute("thread.name", profile_[thread.name]));
    if (key.state != State::unknown) indexes.push_back(attribute("pybpfprof.state", name_of(key.state)));
    return indexes;
  }

  std::string bytes() const {
    const Table links(DictionaryField::link, message([](pbf_writer& link) {
                        link.add_bytes(LinkField::trace_id, std::string(16, '\0'));
                        link.add_bytes(LinkField::span_id, std::string(8, '\0'));
                      }));
    return mappings_.bytes() + locations_.bytes() + functions_.bytes() + links.bytes() + strings_.bytes() +
           attributes_.bytes() + stacks_.bytes();
  }

 private:
  template <typename Value>
  int32_t attribute(std::string_view key, Value value) {
    return attributes_.index(message([&](pbf_writer& writer) {
      writer.add_int32(KeyValueField::key, strings_.index(key));
      writer.add_message(KeyValueField::value, any_value(value));
    }));
  }

  void add_attribute(pbf_writer& writer, uint32_t field, std::string_view key, std::string_view value) {
    protozero::packed_field_int32(writer, field).add_element(attribute(key, value));
  }

  int32_t mapping(LibraryId id) {
    if (id == LibraryId{}) return 0;
    const Library& library = profile_[id];
    return mappings_.index(message([&](pbf_writer& writer) {
      writer.add_uint64(MappingField::memory_limit, uint64_t{1} << 47);  // Addresses are offsets in the library.
      add_nonzero(writer, MappingField::filename, strings_.index(profile_[library.path]));
      if (library.build_id == StringId{}) return;
      add_attribute(writer, MappingField::attributes, "process.executable.build_id.gnu", profile_[library.build_id]);
    }));
  }

  int32_t function(const Frame& frame) {
    return functions_.index(message([&](pbf_writer& writer) {
      add_nonzero(writer, FunctionField::name, strings_.index(profile_[frame.name]));
      add_nonzero(writer, FunctionField::filename, strings_.index(profile_[frame.file]));
      add_nonzero(writer, FunctionField::start_line, frame.first_line);
    }));
  }

  int32_t location(FrameId id) {
    const auto [entry, added] = frame_locations_.try_emplace(id);
    if (added) entry->second = locations_.index(message([&](pbf_writer& writer) { describe(writer, profile_[id]); }));
    return entry->second;
  }

  void describe(pbf_writer& location, const Frame& frame) {
    add_nonzero(location, LocationField::mapping, mapping(frame.library));
    add_nonzero(location, LocationField::address, frame.offset);
    if (frame.name != StringId{} || frame.file != StringId{}) {
      pbf_writer line(location, LocationField::line);
      line.add_int32(LineField::function, function(frame));
      add_nonzero(line, LineField::line, frame.line);
    }
    if (frame.kind == FrameKind::marker) return;
    constexpr std::array kFrameTypes{"cpython", "native", "kernel"};
    add_attribute(location, LocationField::attributes, "profile.frame.type",
                  kFrameTypes.at(static_cast<size_t>(frame.kind)));
  }

  const Profile& profile_;
  Table mappings_{DictionaryField::mapping};
  Table locations_{DictionaryField::location};
  Table functions_{DictionaryField::function};
  Table strings_{DictionaryField::string};
  Table attributes_{DictionaryField::attribute};
  Table stacks_{DictionaryField::stack};
  absl::flat_hash_map<FrameId, int32_t> frame_locations_;
  absl::flat_hash_map<SampleKey, std::vector<int32_t>> sample_attributes_;
};

std::string resource(const Profile& profile, const SeriesKey& series, const Origin& origin) {
  std::map<std::string_view, std::string_view> attributes{
      {"service.name", service_of(profile, series)}, {"host.name", origin.host},
      {"container.id", profile[series.container]},   {"k8s.pod.uid", profile[series.pod]},
      {"process.runtime.name", "cpython"},           {"process.runtime.version", profile[series.python_version]}};
  attributes.insert(origin.labels.begin(), origin.labels.end());
  return message([&](pbf_writer& writer) {
    for (const auto& [key, value] : attributes) {
      if (value.empty()) continue;
      pbf_writer pair(writer, ResourceField::attribute);
      pair.add_string(KeyValueField::key, key.data(), key.size());
      pair.add_message(KeyValueField::value, any_value(value));
    }
  });
}

std::string random_id() {
  thread_local std::random_device random;
  const std::array<uint32_t, 4> words{random(), random(), random(), random()};
  return {reinterpret_cast<const char*>(words.data()), sizeof words};
}

// A profile has one sample type, so each measure gets its own.
void add_profile(pbf_writer& scope, Dictionary& dictionary, const RecordingInfo& info, std::span<const Sample> samples,
                 Measure measure) {
  const auto counts = [&](const Sample& sample) { return weight_of(sample, measure) != 0; };
  if (std::ranges::none_of(samples, counts)) return;
  const std::string_view clock = sample_type_of(info.mode);
  const std::string_view type = measure == Measure::threads ? clock : measure == Measure::tasks ? "tasks" : "gil_blame";
  // Backends know a CPU profile by this form, which is that of the OpenTelemetry profiler.
  const bool in_periods = type == "cpu";

  pbf_writer profile(scope, ScopeProfilesField::profile);
  profile.add_message(ProfileField::sample_type, in_periods ? dictionary.value_type("samples", "count")
                                                            : dictionary.value_type(type, "nanoseconds"));
  for (const Sample& sample : samples) {
    if (!counts(sample)) continue;
    pbf_writer writer(profile, ProfileField::sample);
    add_nonzero(writer, SampleField::stack, dictionary.stack(sample.key.stack));
    const std::vector<int32_t>& attributes = dictionary.attributes(sample.key);
    writer.add_packed_int32(SampleField::attributes, attributes.begin(), attributes.end());
    protozero::packed_field_int64(writer, SampleField::values)
        .add_element(weight_of(sample, measure) * (in_periods ? 1 : info.period.count()));
  }
  profile.add_fixed64(ProfileField::time, Duration(info.start.time_since_epoch()).count());
  profile.add_uint64(ProfileField::duration, info.duration.count());
  profile.add_message(ProfileField::period_type, dictionary.value_type(clock, "nanoseconds"));
  profile.add_int64(ProfileField::period, info.period.count());
  profile.add_bytes(ProfileField::id, random_id());
}

std::string request(const Profile& profile, std::span<const Sample> samples, const RecordingInfo& info,
                    const Origin& origin, std::string_view profiler_version) {
  return message([&](pbf_writer& writer) {
    Dictionary dictionary(profile);
    for (const std::span<const Sample> run : series_runs(profile, samples)) {
      pbf_writer profiles(writer, RequestField::resource_profiles);
      profiles.add_message(ResourceProfilesField::resource, resource(profile, series_of(profile, run[0]), origin));
      pbf_writer scope(profiles, ResourceProfilesField::scope_profiles);
      scope.add_message(ScopeProfilesField::scope, message([&](pbf_writer& fields) {
                          fields.add_string(ScopeField::name, "pybpfprof");
                          fields.add_string(ScopeField::version, profiler_version.data(), profiler_version.size());
                        }));
      for (const Measure measure : {Measure::threads, Measure::tasks, Measure::gil_blame}) {
        add_profile(scope, dictionary, info, run, measure);
      }
    }
    writer.add_message(RequestField::dictionary, dictionary.bytes());
  });
}

}  // namespace
}  // namespace otlp

std::string encode_otlp(const Profile& profile, std::span<const Sample> samples, const RecordingInfo& info,
                        const Origin& origin, std::string_view profiler_version) {
  return otlp::request(profile, samples, info, origin, profiler_version);
}

}  // namespace pybpfprof
