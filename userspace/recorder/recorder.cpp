#include "recorder/recorder.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/error.h"
#include "capture/capture.h"
#include "os/launched_command.h"
#include "os/signals.h"
#include "os/watchdog.h"
#include "recorder/ledger.h"
#include "recorder/source_collector.h"
#include "recorder/targets.h"
#include "resolve/notes.h"
#include "resolve/resolver.h"
#include "resolve/task_sampler.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestSleep = 1s;
constexpr Duration kShortestSleep = 1ms;
constexpr Duration kShortestSnapshotGap = 20ms;
constexpr int kSnapshotGapFactor = 200;  // So that visiting sleepers takes at most 0.5% of a core.
constexpr Duration kHotplugInterval = 2s;
constexpr Duration kLongestInspection = 5s;
constexpr Duration kOrphanGrace = 1s;  // For what a launcher has put in the background to become Python.
constexpr size_t kMostSkippedListed = 1000;

constexpr const char* kHungReadNote =
    "A read of a target's memory or files hung, so that target may be missing, or lack names or tasks.";
constexpr const char* kHungSnapshotNote =
    "A target's page hung the visit of sleeping threads, so waits that had not ended may be missing.";

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

std::unique_ptr<LaunchedCommand> prepare_command(const RecordOptions& options, const Signals& signals,
                                                 CapturePlan& plan) {
  if (options.target.command.empty()) return nullptr;
  auto command =
      std::make_unique<LaunchedCommand>(options.target.command, options.command_output, signals.original_mask());
  plan.wanted.push_back(command->pid());
  return command;
}

}  // namespace

class Recorder::Session {
 public:
  explicit Session(const RecordOptions& options);

  Stop run_until(TimePoint deadline, int readable);
  const Profile& profile();
  Profile take_window();
  Profile finish();

  Resolver& resolver() { return resolver_; }
  size_t python_processes_seen() const { return processes_.python_processes_seen(); }
  const LaunchedCommand* command() const { return command_.get(); }

 private:
  ProcessTable::Hooks hooks();
  void handle(const Event& event);
  void note_limits(const TrackedProcess& process);
  void count_throttled(const TimerThrottled& throttled);
  void note_hangs();
  void await_inspections();
  void check_named_pids();
  void open_window(TimePoint now);
  void update_window(TimePoint now);
  void read_objects_for_window(TimePoint now);
  void catch_up();
  void snapshot(snapshot_purpose purpose);
  void do_chores(TimePoint now);
  Duration sleep_allowed(TimePoint now) const;
  bool wait(Duration timeout, int readable);
  bool targets_ended(TimePoint now);

  const RecordOptions options_;
  CapturePlan plan_;
  const Duration period_;
  Signals signals_;
  std::unique_ptr<LaunchedCommand> command_;  // Before the table, whose thread must not exist at the fork.
  ProcessTable processes_;
  Resolver resolver_;
  Capture capture_;
  Ledger ledger_;
  SourceCollector sources_;
  std::optional<TaskSampler> tasks_;

  TimePoint window_start_;
  TimePoint next_snapshot_;
  TimePoint next_hotplug_check_;
  std::optional<TimePoint> command_ended_;
  uint64_t events_lost_ = 0;
  Signals::Received received_;
};

Recorder::Session::Session(const RecordOptions& options)
    : options_(options),
      plan_(plan_capture(options)),
      period_(plan_.chosen.period),
      command_(prepare_command(options, signals_, plan_)),
      processes_(hooks(), options.native),
      resolver_({options.mode, period_, options.no_idle, options.timeline, options.native, options.native_all},
                processes_),
      capture_(plan_.chosen, plan_.wanted, [this](const Event& event) { handle(event); }) {
  capture_.scan();
  await_inspections();
  check_named_pids();
  open_window(Clock::now());
  next_hotplug_check_ = window_start_ + kHotplugInterval;
  if (options.tasks) tasks_.emplace(resolver_, processes_, period_);
  capture_.set_wake_for_new_threads(true);
  capture_.set_sampling(true);
  snapshot(SNAPSHOT_STACKS);
  if (command_) command_->start();
}

ProcessTable::Hooks Recorder::Session::hooks() {
  return {
      .install = [this](Instance instance, const interpreter& python) { return capture_.install(instance, python); },
      .uninstall = [this](Instance instance) { capture_.uninstall(instance); },
      .recognised =
          [this](TrackedProcess& process) {
            resolver_.on_recognised(process);
            note_limits(process);
          },
      .skipped =
          [this](const TrackedProcess& process, const std::string& reason) {
            auto& skipped = resolver_.profile().info.skipped;
            if (skipped.size() < kMostSkippedListed) skipped.push_back({process.pid, process.name, reason});
          },
      .ended_unrecognised = [this](uint64_t samples) { ledger_.add_missed(samples, resolver_.profile().info); },
  };
}

void Recorder::Session::handle(const Event& event) {
  std::visit(Overloaded{
                 [this](const SampleEvent& sample) { resolver_.on(sample); },
                 [this](const wait_event& wait) { resolver_.on(wait); },
                 [this](const ThreadExit& exit) { resolver_.on(exit); },
                 [this](const TimerThrottled& throttled) { count_throttled(throttled); },
                 [](const NewCodePages&) {},
                 [this](const auto& other) { processes_.on(other); },
             },
             event);
}

void Recorder::Session::note_limits(const TrackedProcess& process) {
  if (!records_waits(options_.mode) || process.python->addresses.gil.offset) return;
  const std::string note = fmt::format("This Python {} is stripped, so its waits for the GIL show as waits for a lock.",
                                       process.python->layout->version.text());
  add_note(resolver_.profile().info, note);
}

// Where waits are recorded, a thread's time on a CPU is measured, and its next sample makes up for the gap.
void Recorder::Session::count_throttled(const TimerThrottled& throttled) {
  const TrackedProcess* process = processes_.find_pid(throttled.pid);
  if (!process || !process->python || plan_.chosen.record_waits) return;
  ledger_.add_throttled(throttled.length, resolver_.profile().info);
}

void Recorder::Session::note_hangs() {
  if (has_hung_calls()) add_note(resolver_.profile().info, kHungReadNote);
}

// Processes that start meanwhile could keep the inspector busy for good, so this takes in no further events.
void Recorder::Session::await_inspections() {
  capture_.drain();
  processes_.inspect();
  for (const TimePoint limit = Clock::now() + kLongestInspection;
       processes_.inspector().busy() && Clock::now() < limit;) {
    pollfd results{processes_.inspector().fd(), POLLIN, 0};
    poll(&results, 1, 100);
    processes_.inspect();
  }
}

void Recorder::Session::check_named_pids() {
  if (options_.target.pids.empty()) return;
  RecordingInfo& info = resolver_.profile().info;
  for (const uint64_t pid : plan_.wanted) {
    const TrackedProcess* process = processes_.find_pid(static_cast<int>(pid));
    if (!process) {
      info.skipped.push_back({static_cast<int>(pid), "", "it has ended, or is a kernel thread"});
    } else if (!process->python && !process->refused && !options_.target.subprocesses) {
      info.skipped.push_back({process->pid, process->name,
                              process->being_inspected ? "a read of its files hangs" : "it is not a Python process"});
    }
  }
  const bool may_start_python = options_.target.subprocesses && processes_.all().size() > info.skipped.size();
  if (processes_.any_python() || may_start_python || info.skipped.empty()) return;
  const SkippedProcess& first = info.skipped.front();
  throw Error(fmt::format("cannot profile process {}{}: {}", first.pid,
                          first.name.empty() ? "" : " (" + first.name + ")", first.reason),
              fmt::format("Name a process that runs CPython {}. If it only starts Python, add --subprocesses.",
                          supported_pythons()));
}

void Recorder::Session::open_window(TimePoint now) {
  window_start_ = now;
  resolver_.set_window_start(now);
  RecordingInfo& info = resolver_.profile().info;
  info.mode = options_.mode;
  info.period = period_;
  info.start = std::chrono::system_clock::now() - (Clock::now() - now);
  info.target = describe(options_.target);
}

void Recorder::Session::update_window(TimePoint now) {
  catch_up();
  RecordingInfo& info = resolver_.profile().info;
  info.duration = now - window_start_;
  ledger_.add_losses(capture_.read_counters(), info);
  Ledger::count_taken(resolver_.profile());
}

void Recorder::Session::read_objects_for_window(TimePoint now) {
  resolver_.thread_names().read_again(resolver_.profile());
  if (tasks_) tasks_->close_window(now);
  note_hangs();
  if (processes_.inspector().is_held_up()) add_note(resolver_.profile().info, kHungReadNote);
}

void Recorder::Session::catch_up() {
  capture_.drain();
  processes_.inspect();
  if (options_.sources) sources_.note(resolver_.profile());
}

void Recorder::Session::snapshot(snapshot_purpose purpose) {
  if (!plan_.chosen.record_waits) return;
  const TimePoint began = Clock::now();
  if (!capture_.snapshot(purpose)) add_note(resolver_.profile().info, kHungSnapshotNote);
  const TimePoint ended = Clock::now();
  next_snapshot_ = ended + std::clamp((ended - began) * kSnapshotGapFactor, kShortestSnapshotGap, kLongestSleep);
}

void Recorder::Session::do_chores(TimePoint now) {
  resolver_.thread_names().read_due(now, resolver_.profile());
  capture_.set_wake_for_new_threads(resolver_.thread_names().is_ready(now));
  if (tasks_) tasks_->sample_due(now);
  note_hangs();
  if (capture_.snapshot_wanted() && now >= next_snapshot_) snapshot(SNAPSHOT_STACKS);
  if (now >= next_hotplug_check_) {
    capture_.timers().follow_hotplug();
    next_hotplug_check_ = now + kHotplugInterval;
  }
  const uint64_t events_lost = capture_.read_counters().values[COUNTER_EVENTS_LOST];
  if (std::exchange(events_lost_, events_lost) != events_lost) {
    processes_.keep_only(capture_.live_instances());
    capture_.scan();
    catch_up();
  }
}

// After an exec the sleeps double, so that its libraries are seen soon and a quiet target costs nothing.
Duration Recorder::Session::sleep_allowed(TimePoint now) const {
  Duration allowed = now - processes_.last_exec();
  if (plan_.chosen.record_waits) {
    allowed = std::min(allowed, capture_.snapshot_wanted() ? next_snapshot_ - now : 5 * kShortestSnapshotGap);
  }
  allowed = std::min(allowed, resolver_.thread_names().next_due(now) - now);
  if (tasks_) allowed = std::min(allowed, tasks_->next_due() - now);
  if (sources_.is_busy()) allowed = std::min(allowed, SourceCollector::kInterval);
  if (command_ended_) allowed = std::min(allowed, kOrphanGrace / 10);
  return std::clamp(allowed, kShortestSleep, kLongestSleep);
}

// Returns whether `readable` is.
bool Recorder::Session::wait(Duration timeout, int readable) {
  std::array<pollfd, 4> watched{
      {{readable, POLLIN}, {signals_.fd(), POLLIN}, {capture_.fd(), POLLIN}, {processes_.inspector().fd(), POLLIN}}};
  const timespec limit{timeout / 1s, (timeout % 1s).count()};
  ppoll(watched.data(), watched.size(), &limit, nullptr);
  if (watched[1].revents) {
    if (const Signals::Received received = signals_.receive(); received.stop) received_ = received;
    if (command_) command_->reap();
  }
  return watched[0].revents != 0;
}

// A command's descendants keep the recording going only while one of them is Python, or a daemon that it left
// behind would keep it going for ever.
bool Recorder::Session::targets_ended(TimePoint now) {
  if (options_.target.is_wide()) return false;
  if (!command_) return processes_.all().empty();
  if (!command_->status()) return false;
  if (!command_ended_) command_ended_ = now;
  return processes_.all().empty() || (now > *command_ended_ + kOrphanGrace && !processes_.any_python());
}

Recorder::Stop Recorder::Session::run_until(TimePoint deadline, int readable) {
  for (TimePoint now = Clock::now();;) {
    const bool is_readable = wait(std::clamp(deadline - now, Duration::zero(), sleep_allowed(now)), readable);
    catch_up();
    now = Clock::now();
    do_chores(now);
    if (std::exchange(received_.stop, false)) return Stop::signal;
    if (targets_ended(now)) return Stop::targets_ended;
    if (is_readable) return Stop::readable;
    if (now >= deadline) return Stop::deadline;
  }
}

const Profile& Recorder::Session::profile() {
  snapshot(SNAPSHOT_FLUSH);
  update_window(Clock::now());
  return resolver_.profile();
}

Profile Recorder::Session::take_window() {
  snapshot(SNAPSHOT_FLUSH);
  const TimePoint now = Clock::now();
  update_window(now);
  read_objects_for_window(now);
  ledger_.close_window(resolver_.profile(), resolver_.idle_periods());
  Profile closed = resolver_.next_window();
  open_window(now);
  return closed;
}

Profile Recorder::Session::finish() {
  catch_up();  // Makes room for what the snapshot sends.
  snapshot(SNAPSHOT_FINAL);
  capture_.set_sampling(false);
  const TimePoint now = Clock::now();
  capture_.timers().wait_for_programs();
  if (python_processes_seen() == 0) await_inspections();
  update_window(now);
  read_objects_for_window(now);
  ledger_.count_last_window(resolver_.profile(), resolver_.idle_periods());
  if (command_) {
    // Ctrl-C has reached the command too. Most need a moment to end.
    for (const TimePoint limit = now + kOrphanGrace;
         received_.from_terminal && !command_->status() && Clock::now() < limit;) {
      std::this_thread::sleep_for(10ms);
      command_->reap();
    }
    command_->reap();
    if (command_->status()) resolver_.profile().info.exact_cpu_time = command_->cpu_time();
  }
  if (options_.sources) sources_.add_sources(resolver_.profile());
  return resolver_.next_window();
}

Recorder::Recorder(const RecordOptions& options) : session_(std::make_unique<Session>(options)) {}
Recorder::~Recorder() = default;
Recorder::Stop Recorder::run_until(TimePoint deadline, int readable) { return session_->run_until(deadline, readable); }
const Profile& Recorder::profile() { return session_->profile(); }
Profile Recorder::take_window() { return session_->take_window(); }
Profile Recorder::finish() { return session_->finish(); }
Resolver& Recorder::resolver() { return session_->resolver(); }
size_t Recorder::python_processes_seen() const { return session_->python_processes_seen(); }

std::optional<int> Recorder::command_status() const {
  return session_->command() ? session_->command()->status() : std::nullopt;
}

std::optional<int> Recorder::running_command() const {
  const LaunchedCommand* command = session_->command();
  return command && !command->status() ? std::optional(command->pid()) : std::nullopt;
}

}  // namespace pybpfprof
