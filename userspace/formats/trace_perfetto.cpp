#include <ostream>
#include <protozero/pbf_writer.hpp>

#include "analysis/timeline.h"
#include "formats/trace.h"

namespace pybpfprof {
namespace perfetto {
namespace {

using protozero::pbf_writer;

// Field numbers of perfetto_trace.proto.
constexpr uint32_t kTracePacket = 1;
struct PacketField {
  enum : uint32_t {
    timestamp = 8,
    sequence_id = 10,
    track_event = 11,
    interned_data = 12,
    sequence_flags = 13,
    track_descriptor = 60
  };
};
struct TrackField {
  enum : uint32_t { uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5 };
};
struct TaskField {  // Of both ProcessDescriptor and ThreadDescriptor.
  enum : uint32_t { pid = 1, tid = 2, thread_name = 5, process_name = 6 };
};
struct EventField {
  enum : uint32_t { category_iids = 3, type = 9, name_iid = 10, track_uuid = 11, source_location_iid = 34 };
};
struct InternedField {
  enum : uint32_t { event_categories = 1, event_names = 2, source_locations = 4 };
};
constexpr uint32_t kSliceBegin = 1;
constexpr uint32_t kSliceEnd = 2;
constexpr uint32_t kStateCleared = 1;
constexpr uint32_t kNeedsState = 2;

// `fill` adds the packet's own fields.
template <typename Fill>
void write_packet(std::ostream& out, uint32_t flags, const Fill& fill) {
  std::string bytes;
  {
    pbf_writer trace(bytes);
    pbf_writer packet(trace, kTracePacket);
    packet.add_uint32(PacketField::sequence_id, 1);
    packet.add_uint32(PacketField::sequence_flags, flags);
    fill(packet);
  }
  out << bytes;
}

// A label's name, category and place are all interned under its index plus one.
void add_labels(pbf_writer& packet, const std::vector<SliceLabel>& labels) {
  pbf_writer interned(packet, PacketField::interned_data);
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto add = [&](uint32_t table, std::string_view text) {
      pbf_writer entry(interned, table);
      entry.add_uint64(1, i + 1);
      entry.add_string(2, text.data(), text.size());
    };
    add(InternedField::event_names, labels[i].name);
    add(InternedField::event_categories, labels[i].category);
    if (!labels[i].place.empty()) add(InternedField::source_locations, labels[i].place);
  }
}

void add_process(pbf_writer& packet, uint64_t uuid, int pid, const std::string& name) {
  pbf_writer track(packet, PacketField::track_descriptor);
  track.add_uint64(TrackField::uuid, uuid);
  pbf_writer process(track, TrackField::process);
  process.add_int32(TaskField::pid, pid);
  process.add_string(TaskField::process_name, name);
}

}  // namespace
}  // namespace perfetto

void write_perfetto(std::ostream& out, const Profile& profile) {
  using namespace perfetto;
  const Timeline timeline(profile);
  write_packet(out, kStateCleared, [&](pbf_writer& packet) { add_labels(packet, timeline.labels()); });

  uint64_t uuid = 0;
  uint64_t process_uuid = 0;
  std::optional<ProcessId> last_process;
  for (const Track& track : timeline.tracks()) {
    const Process& process = profile[track.process];
    if (std::exchange(last_process, track.process) != track.process) {
      process_uuid = ++uuid;
      write_packet(out, kNeedsState, [&](pbf_writer& packet) {
        add_process(packet, uuid, process.pid, std::string(profile[process.name]));
      });
    }
    write_packet(out, kNeedsState, [&](pbf_writer& packet) {
      pbf_writer descriptor(packet, PacketField::track_descriptor);
      descriptor.add_uint64(TrackField::uuid, ++uuid);
      if (!track.thread) {
        descriptor.add_uint64(TrackField::parent_uuid, process_uuid);
        return descriptor.add_string(TrackField::name, timeline.name_of(track));
      }
      pbf_writer thread(descriptor, TrackField::thread);
      thread.add_int32(TaskField::pid, process.pid);
      thread.add_int32(TaskField::tid, profile[*track.thread].tid);
      thread.add_string(TaskField::thread_name, timeline.name_of(track));
    });
    timeline.walk(track, [&](Duration time, std::optional<uint32_t> label) {
      write_packet(out, kNeedsState, [&](pbf_writer& packet) {
        packet.add_uint64(PacketField::timestamp, time.count());
        pbf_writer event(packet, PacketField::track_event);
        event.add_uint32(EventField::type, label ? kSliceBegin : kSliceEnd);
        event.add_uint64(EventField::track_uuid, uuid);
        if (!label) return;
        event.add_uint64(EventField::name_iid, *label + 1);
        event.add_uint64(EventField::category_iids, *label + 1);
        if (!timeline.labels()[*label].place.empty()) event.add_uint64(EventField::source_location_iid, *label + 1);
      });
    });
  }
}

}  // namespace pybpfprof
