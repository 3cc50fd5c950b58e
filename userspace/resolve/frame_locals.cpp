#include "resolve/frame_locals.h"

#include <algorithm>

#include "os/checked_memory.h"
#include "os/threads.h"
#include "python/frames.h"
#include "python/values.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostValuesPerThread = 16384;

bool are_sampled_frames(const ObjectReader& objects, const std::vector<StillFrame>& frames,
                        const TrackedProcess& process, const KeptSample& sample) {
  absl::flat_hash_map<Address, std::optional<Code>> code;
  return std::ranges::equal(frames, sample.frames, [&](const StillFrame& frame, const frame_record& record) {
    const SharedCode* sampled = process.code.find(record.key);
    if (!sampled) return true;  // It is shown as unreadable, with no variables.
    const auto [entry, added] = code.try_emplace(frame.code);
    if (added) entry->second = read_code(objects.memory(), objects.layout(), frame.code);
    return frame.position == record.position && entry->second && entry->second->name == sampled->code.name &&
           entry->second->first_line == sampled->code.first_line;
  });
}

}  // namespace

std::optional<std::vector<std::vector<DumpedVariable>>> read_locals(PageCache& pages, const TrackedProcess& process,
                                                                    const KeptSample& sample) {
  const auto stands_still = [&] {
    return is_blocked_since(process.pid, static_cast<int>(sample.head.header.tid), sample.head.switches);
  };
  // The sample was taken before this call, so the check at the end covers the whole time between.
  pages.set_process(process.readable_tid);
  const Layout& layout = *process.python->layout;
  const ObjectReader objects(pages, layout);
  const std::vector<StillFrame> frames = frames_of_thread(objects, sample.head.thread_state);
  if (!are_sampled_frames(objects, frames, process, sample)) return std::nullopt;

  // Other threads still run. They can change a list, or rebind a variable that they share through its cell.
  CheckedMemory checked(pages);
  const ObjectReader shared_objects(checked, pages, layout);
  const Address interpreter_state = objects.member(sample.head.thread_state, "PyThreadState.interp");
  absl::flat_hash_map<Address, std::vector<Variable>> variables;
  std::vector<std::vector<DumpedVariable>> locals(frames.size());
  size_t values = 0;
  for (size_t i = 0; i < frames.size() && values < kMostValuesPerThread; ++i) {
    const auto [entry, added] = variables.try_emplace(frames[i].code);
    if (added) entry->second = variables_of(objects, frames[i].code);
    for (const Variable& variable : entry->second) {
      const auto text = checked.read_consistently([&] {
        const Address value = value_of(shared_objects, frames[i].address, variable);
        return value ? describe_value(shared_objects, value, interpreter_state) : "";
      });
      if (text != "") locals[i].push_back({variable.name, text.value_or("<changing>"), variable.is_argument});
      ++values;
    }
  }
  return stands_still() ? std::optional(std::move(locals)) : std::nullopt;
}

}  // namespace pybpfprof
