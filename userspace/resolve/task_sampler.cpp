#include "resolve/task_sampler.h"

#include <algorithm>

#include "os/threads.h"
#include "os/watchdog.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestVisitGap = 10ms;
constexpr Duration kLongestLookForAsyncio = 1s;
constexpr Duration kLongestRound = 20ms;  // The ring is not read meanwhile.
constexpr Duration kLongestVisit = 50ms;
constexpr int kVisitRestFactor = 40;  // So that visits take at most 2.5% of a core.
constexpr size_t kTasksPerVisit = 128;

StackId stack_of_lineage(Profile& profile, const std::vector<SeenTask>& lineage) {
  StackId stack{};
  for (const SeenTask& task : lineage) {
    if (&task != &lineage.front()) stack = profile.push(stack, profile.marker("[child task]"));
    if (task.is_running) stack = profile.push(stack, profile.marker("[running task]"));
    for (const FrameId frame : task.frames) stack = profile.push(stack, frame);
  }
  return stack;
}

}  // namespace

TaskSampler::TaskSampler(Resolver& resolver, ProcessTable& processes, Duration period)
    : resolver_(resolver),
      processes_(processes),
      period_(period),
      shortest_gap_(std::max(period, kShortestVisitGap)),
      blocked_loops_(resolver, processes, period) {
  resolver.set_observer(&blocked_loops_);
  follow_processes(Clock::now());
}

void TaskSampler::follow_processes(TimePoint now) {
  absl::erase_if(schedules_, [&](const auto& entry) { return !processes_.find(entry.first); });
  for (const auto& [instance, process] : processes_.all()) {
    if (process.python) schedules_.try_emplace(instance, Schedule{now, now, now});
  }
  asyncio_processes_ = std::ranges::count_if(schedules_, [](const auto& entry) { return entry.second.uses_asyncio; });
}

void TaskSampler::sample_due(TimePoint now) {
  if (now < next_due_) return;
  follow_processes(now);
  run_watched([&] { visit_due(now); });
  next_due_ = now + 5 * shortest_gap_;  // To find new processes.
  for (const auto& [instance, schedule] : schedules_) next_due_ = std::min(next_due_, schedule.due);
  next_due_ = std::max(next_due_, now + shortest_gap_ / 2);  // Many processes share a wake-up.
}

void TaskSampler::visit_due(TimePoint now) {
  std::vector<std::pair<TimePoint, Instance>> due;
  for (const auto& [instance, schedule] : schedules_) {
    if (schedule.due <= now) due.emplace_back(schedule.due, instance);
  }
  std::ranges::sort(due);
  for (const auto& [since, instance] : due) {
    visit(*processes_.find(instance), schedules_.at(instance), Clock::now());
    if (Clock::now() > now + kLongestRound) break;
  }
}

void TaskSampler::close_window(TimePoint now) {
  run_watched([&] {
    for (auto& [instance, schedule] : schedules_) {
      TrackedProcess* process = processes_.find(instance);
      if (process && (schedule.uses_asyncio || schedule.due <= now)) visit(*process, schedule, now);
    }
  });
  blocked_loops_.close_window();
}

void TaskSampler::visit(TrackedProcess& process, Schedule& schedule, TimePoint now) {
  const Duration cpu_before = thread_cpu_time();
  TaskReader reader({pages_, processes_.code_store(), resolver_.python_stacks(), resolver_.profile()}, process);
  schedule.uses_asyncio = reader.uses_asyncio();
  add_tasks(reader, process, now - std::exchange(schedule.last_visit, now));

  Duration gap = (thread_cpu_time() - cpu_before) * kVisitRestFactor * std::max<int64_t>(asyncio_processes_, 1);
  if (!schedule.uses_asyncio) gap = std::min((now - schedule.first_visit) / 8, kLongestLookForAsyncio);
  // At random, so that visits cannot fall in step with the program's timers.
  schedule.due = now + std::chrono::duration_cast<Duration>(std::max(gap, shortest_gap_) * (0.5 + uniform()));
}

void TaskSampler::add_tasks(TaskReader& reader, TrackedProcess& process, Duration elapsed) {
  absl::flat_hash_map<uint64_t, int> tids;  // By ident, of the threads that run a loop.
  for (const auto& [loop, ident] : reader.running_loops()) tids[ident] = process.pid;
  for (auto& [tid, thread] : process.threads) {
    const auto entry = tids.find(thread.ident);
    thread.runs_loop = entry != tids.end();
    if (thread.runs_loop) entry->second = tid;
  }

  // One task from each of `picks` equal stretches of the list, so every task is as likely as any other.
  const size_t picks = std::min(reader.task_count(), kTasksPerVisit);
  const double stretch = static_cast<double>(reader.task_count()) / std::max<size_t>(picks, 1);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < picks; ++i)
    chosen.push_back(std::min<size_t>((i + uniform()) * stretch, reader.task_count() - 1));
  std::ranges::shuffle(chosen, random_);  // Any start of it is then a fair sample too.

  Profile& profile = resolver_.profile();
  std::vector<SampleKey> keys;
  size_t tried = 0;
  for (const TimePoint limit = Clock::now() + kLongestVisit; tried < picks && (!tried || Clock::now() < limit);
       ++tried) {
    const auto lineage = reader.lineage(chosen[tried]);
    if (lineage && (lineage->empty() || lineage->back().is_running)) continue;
    ++(lineage ? profile.info.task_chains_read : profile.info.task_chains_changed);
    const auto loop = reader.running_loops().find(lineage ? lineage->back().loop : 0);
    const int tid = loop == reader.running_loops().end() ? process.pid : tids[loop->second];
    keys.push_back({lineage ? stack_of_lineage(profile, *lineage) : profile.push({}, profile.marker("[changed task]")),
                    resolver_.id_of(process, tid, process.threads[tid]), State::task});
  }

  double carry = uniform();
  for (const SampleKey& key : keys) {
    carry += to_seconds(elapsed) / to_seconds(period_) * reader.task_count() / tried;
    const auto periods = static_cast<int64_t>(carry);
    carry -= periods;
    if (periods) profile.add(key, {periods});
  }
}

}  // namespace pybpfprof
