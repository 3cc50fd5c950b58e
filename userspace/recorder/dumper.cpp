#include "recorder/dumper.h"

#include <algorithm>
#include <map>

#include "os/threads.h"
#include "os/watchdog.h"
#include "recorder/recorder.h"
#include "resolve/frame_locals.h"
#include "resolve/resolver.h"
#include "resolve/task_tree.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDumpStep = 1ms;
constexpr Duration kLongestWaitForStack = 2s;     // A thread whose CPU the host has taken away gives none meanwhile.
constexpr Duration kLongestWaitForBetter = 40ms;  // For a stack that is whole, or for locals. Several turns at the GIL.

// Keeps each thread's first good observation. The task iterator gives those of threads that are off a CPU, and the
// timer those of the others, so all were standing still.
class ThreadCollector : public SampleObserver {
 public:
  ThreadCollector(Resolver& resolver, ProcessTable& processes, bool with_locals)
      : resolver_(resolver), processes_(processes), with_locals_(with_locals) {
    for (const auto& [instance, process] : processes.all()) {
      if (!process.python) continue;
      auto& threads = observed_[instance];
      for (const int tid : threads_of(process.pid)) threads[tid];
    }
  }

  void on_stack(const SampleEvent& event, const TrackedProcess& process, const ResolvedStack& stack) override {
    const auto threads = observed_.find(process.instance);
    if (threads == observed_.end()) return;
    Observed& thread = threads->second[static_cast<int>(event.head->header.tid)];
    if (thread.is_final) return;
    const bool is_whole = event.head->status != STACK_UNREADABLE;
    const bool wants_locals = with_locals_ && !event.frames.empty();
    const auto state = static_cast<State>(event.head->state);
    Observation seen{{*event.head}, stack.id};
    if (wants_locals) {
      std::ranges::copy_if(event.frames, std::back_inserter(seen.sample.frames),
                           [](const frame_record& record) { return record.kind != FRAME_BOUNDARY; });
      if (!is_on_cpu(state) && state != State::run_queue) thread.blocked = seen;
    }
    if (!thread.shown || (is_whole && thread.shown->sample.head.status == STACK_UNREADABLE)) {
      thread.shown = std::move(seen);
      thread.is_final = is_whole && !wants_locals;
    }
  }

  struct Missing {
    bool stack = false;
    bool better = false;
  };

  // Reads the locals of threads that have blocked since the last call.
  Missing advance() {
    Missing missing;
    for (auto& [instance, threads] : observed_) {
      const TrackedProcess* process = processes_.find(instance);
      if (!process) continue;
      std::erase_if(threads,
                    [&](const auto& entry) { return !entry.second.shown && !thread_lives(process->pid, entry.first); });
      for (auto& [tid, thread] : threads) {
        if (thread.blocked) try_locals(*process, thread);
        missing.stack |= !thread.shown;
        missing.better |= !thread.is_final;
      }
    }
    return missing;
  }

  // Without the processes that have ended meanwhile.
  std::vector<std::pair<TrackedProcess*, std::vector<ThreadGroup>>> groups() {
    std::vector<std::pair<TrackedProcess*, std::vector<ThreadGroup>>> all;
    for (const auto& [instance, threads] : observed_) {
      if (TrackedProcess* process = processes_.find(instance)) all.emplace_back(process, group(*process, threads));
    }
    std::ranges::sort(all, {}, [](const auto& entry) { return entry.first->pid; });
    return all;
  }

 private:
  struct Observation {
    KeptSample sample;
    StackId stack{};
  };

  struct Observed {
    std::optional<Observation> shown;
    std::optional<Observation> blocked;               // The latest, whose locals are yet to be tried.
    std::vector<std::vector<DumpedVariable>> locals;  // Of `shown`, by record.
    bool is_final = false;
  };

  void try_locals(const TrackedProcess& process, Observed& thread) {
    std::optional<Observation> blocked = std::exchange(thread.blocked, std::nullopt);
    run_watched([&] {
      if (auto locals = read_locals(pages_, process, blocked->sample)) {
        thread = {std::move(blocked), std::nullopt, std::move(*locals), true};
      }
    });
  }

  // The stack has the frames of the records that are shown, in their order, with native frames and markers between.
  std::vector<DumpedFrame> frames_of(const TrackedProcess& process, const Observed& thread) {
    std::vector<DumpedFrame> frames;
    if (!thread.shown) return frames;
    for (const FrameId frame : resolver_.profile().frames_of(thread.shown->stack)) frames.push_back({frame});
    auto next = frames.begin();
    for (size_t i = thread.locals.size(); i-- > 0;) {
      const auto resolved = resolver_.python_stacks().resolve(thread.shown->sample.frames[i], process);
      if (resolved.kind != PythonStacks::Resolved::shown) continue;
      next = std::ranges::find(next, frames.end(), resolved.frame, &DumpedFrame::frame);
      if (next == frames.end()) break;
      if (resolver_.profile()[resolved.frame].kind == FrameKind::python) next->variables = thread.locals[i];
      ++next;
    }
    return frames;
  }

  std::vector<ThreadGroup> group(const TrackedProcess& process, const std::map<int, Observed>& threads) {
    std::vector<ThreadGroup> groups;
    std::map<std::pair<std::vector<DumpedFrame>, bool>, size_t> indexes;
    for (const auto& [tid, thread] : threads) {
      const bool kept_running = !thread.is_final && thread.shown && !thread.shown->sample.frames.empty();
      const auto [entry, added] = indexes.try_emplace({frames_of(process, thread), kept_running}, groups.size());
      if (added) groups.push_back({{}, entry->first.first, kept_running});
      const auto tracked = process.threads.find(tid);
      const sample_event sample = thread.shown ? thread.shown->sample.head : sample_event{};
      groups[entry->second].threads.push_back(
          {tid, tracked == process.threads.end() ? task_name(sample.thread_name) : tracked->second.name(),
           static_cast<State>(sample.state), sample.holds_gil != 0});
    }
    return groups;
  }

  Resolver& resolver_;
  ProcessTable& processes_;
  const bool with_locals_;
  PageCache pages_;
  std::map<Instance, std::map<int, Observed>> observed_;
};

void observe_all_threads(Recorder& recorder, ThreadCollector& collector) {
  std::optional<TimePoint> start;
  for (int step = 1; recorder.run_until(Clock::now() + (start ? kDumpStep : 0ms)) == Recorder::Stop::deadline; ++step) {
    const ThreadCollector::Missing missing = collector.advance();
    if (!start) start = Clock::now();  // The first step can take long, with thousands of threads.
    const Duration waited = Clock::now() - *start;
    if (!(missing.stack && waited < kLongestWaitForStack) && !(missing.better && waited < kLongestWaitForBetter))
      return;
    // Visits the blocked threads again, of which some may have just woken, or not fitted in the ring.
    if (missing.stack && step % 2 == 0) recorder.profile();
  }
}

}  // namespace

void take_dump(RecordOptions options, bool with_locals, const std::function<void(const Dump&)>& use) {
  Dump dump{.has_locals = with_locals, .has_tasks = std::exchange(options.tasks, false)};
  options.mode = Mode::wall;
  options.rate = kFocusedRate;
  options.one_look = !with_locals;
  Recorder recorder(options);
  Resolver& resolver = recorder.resolver();
  ThreadCollector collector(resolver, resolver.processes(), with_locals);
  resolver.set_observer(&collector);
  observe_all_threads(recorder, collector);
  resolver.set_observer(nullptr);
  resolver.thread_names().read_again(resolver.profile());

  PageCache pages;
  for (auto& [process, groups] : collector.groups()) {
    DumpedProcess& dumped = dump.processes.emplace_back(
        DumpedProcess{resolver.id_of(*process), !process->python->layout->version.free_threaded, std::move(groups)});
    if (!dump.has_tasks) continue;
    run_watched([&, &process = process] {
      TaskReader reader({pages, resolver.processes().code_store(), resolver.python_stacks(), resolver.profile(), true},
                        *process);
      read_task_tree(reader, dumped, resolver.profile().info);
    });
  }
  dump.profile = resolver.next_window();
  use(dump);
}

}  // namespace pybpfprof
