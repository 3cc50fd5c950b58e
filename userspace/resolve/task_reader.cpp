#include "resolve/task_reader.h"

#include <algorithm>

#include "python/task_list.h"
#include "resolve/notes.h"

namespace pybpfprof {

constexpr size_t kMostTasksInLineage = 64;

TaskReader::TaskReader(const Context& context, TrackedProcess& process)
    : context_(context),
      python_(*process.python),
      checked_(context.pages),
      objects_(checked_, context.pages, *python_.layout) {
  PageCache& pages = context_.pages;
  pages.set_process(process.readable_tid);
  const ObjectReader objects(pages, *python_.layout);
  for (const Address state : interpreters_of(objects, python_.addresses)) {
    const Address module = process.asyncio_tasks.find(objects, state);
    if (!module) continue;
    if (!has_readable_tasks(*python_.layout)) {
      note_unknown_layout();
      return;
    }
    uses_asyncio_ = true;
    const std::vector<Address> thread_states = thread_states_of(objects, state);
    for (const Address thread : thread_states) {
      if (const Address loop = running_loop(objects, thread)) {
        running_loops_[loop] = objects.member(thread, "PyThreadState.thread_id");
      }
    }
    const TaskList list = list_tasks(objects, state, thread_states, module, [&] { pages.forget(); });
    entries_.insert(entries_.end(), list.entries.begin(), list.entries.end());
    // A process that is ending has lost its lists, and with them its module.
    if (!list.is_whole && (pages.forget(), module_named(objects, state, "asyncio.tasks"))) {
      note("At times a list of tasks was too long, or changed too fast, to be read to its end.");
    }
  }
}

void TaskReader::note(std::string_view text) { add_note(context_.profile.info, text); }

void TaskReader::note_unknown_layout() {
  const Layout& layout = *python_.layout;
  note(fmt::format("The tasks of Python {} are missing: {}.", layout.version.text(),
                   layout.walker.frame_style == FRAMES_OBJECTS ? "they can be read from Python 3.11 on"
                                                               : "their layout in this build is unknown"));
}

SharedCode* TaskReader::code_at(Address address) {
  const auto [entry, added] = code_.try_emplace(address);
  const Layout& layout = *python_.layout;
  if (added && context_.pages.read_value<Address>(address + layout.walker.object_type) == python_.addresses.code_type) {
    if (auto code = read_code(context_.pages, layout, address)) entry->second = context_.code_store.share(*code);
  }
  return entry->second.get();
}

std::vector<TaskReader::RawTask> TaskReader::read_lineage(Address entry) {
  std::vector<RawTask> tasks;
  Address task = task_of(objects_, entry);
  switch (task_kind(objects_, task)) {
    case TaskKind::native:
      break;
    case TaskKind::in_python:
      note("Tasks of asyncio's pure-Python class, as nest_asyncio makes them, are missing.");
      return {};
    case TaskKind::unknown_layout:
      note_unknown_layout();
      return {};
    case TaskKind::none:
      return {};
  }
  const auto is_known = [&](const RawTask& raw) { return raw.seen.address == task; };  // Tasks can await each other.
  while (task && tasks.size() < kMostTasksInLineage && std::ranges::none_of(tasks, is_known)) {
    AwaitChain chain = chain_of_task(objects_, task);
    if (chain.status == AwaitChain::finished) break;
    for (const StillFrame& frame : chain.frames) code_at(frame.code);  // Now, so that the check covers it.
    tasks.push_back({{task, loop_of_task(objects_, task), context_.with_names ? name_of_task(objects_, task) : "",
                      chain.status == AwaitChain::running},
                     std::move(chain)});
    task = parent_of_task(objects_, task);
  }
  return tasks;
}

std::vector<FrameId> TaskReader::frames_of(const AwaitChain& chain) {
  Profile& profile = context_.profile;
  std::vector<FrameId> frames;
  if (!chain.foreign_type.empty()) frames.push_back(profile.marker("[" + chain.foreign_type + "]"));
  for (const StillFrame& frame : chain.frames) {
    SharedCode* code = code_at(frame.code);
    frames.push_back(code && code->code.holds(frame.position) ? context_.stacks.frame_at(*code, frame.position)
                                                              : profile.marker("[unreadable]"));
  }
  if (chain.is_truncated) frames.push_back(profile.marker("[truncated]"));
  return frames;
}

std::optional<std::vector<SeenTask>> TaskReader::lineage(size_t index) {
  bool is_retry = false;
  auto raw = checked_.read_consistently([&] {
    if (std::exchange(is_retry, true)) code_.clear();  // What the last attempt took for code may have been freed.
    return read_lineage(entries_[index]);
  });
  if (!raw) {
    code_.clear();
    return std::nullopt;
  }
  std::vector<SeenTask> tasks;
  for (RawTask& task : *raw) {
    task.seen.frames = frames_of(task.chain);
    tasks.push_back(std::move(task.seen));
  }
  std::ranges::reverse(tasks);
  return tasks;
}

}  // namespace pybpfprof
