#include "os/watchdog.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/time.h"
#include "os/proc.h"

namespace pybpfprof {
namespace {

constexpr auto kLookInterval = std::chrono::milliseconds(100);
constexpr int kLooksUntilHung = 5;
constexpr auto kShortestBan = std::chrono::seconds(5);  // For a subject that answers just too late, again and again.
constexpr size_t kMostBans = 64;                        // Each can hold a thread.

struct LeftBehind {};

struct SpareThread {
  std::mutex mutex;
  std::condition_variable changed;
  std::packaged_task<void()> job;
  std::optional<Subject> in_call;
  int tid = 0;
  bool is_dismissed = false;
};

// The side of the thread that waits.
class Watchdog {
 public:
  ~Watchdog() {
    if (!spare_) return;
    const std::scoped_lock lock(spare_->mutex);
    spare_->is_dismissed = true;
    spare_->changed.notify_one();
  }

  void run(const std::function<void()>& job) {
    lift_bans();
    while (!attempt(job)) continue;
  }

  bool is_banned(Subject subject) const {
    return bans_.size() >= kMostBans || std::ranges::count(bans_, subject, &Ban::subject) > 0;
  }

  bool has_bans() {
    lift_bans();
    return !bans_.empty();
  }

 private:
  struct Ban {
    Subject subject;
    TimePoint since;
    std::weak_ptr<SpareThread> thread;
  };

  void lift_bans() {
    std::erase_if(bans_,
                  [](const Ban& ban) { return ban.thread.expired() && Clock::now() > ban.since + kShortestBan; });
  }

  void start_spare_thread();
  bool attempt(const std::function<void()>& job);

  std::shared_ptr<SpareThread> spare_;
  std::vector<Ban> bans_;
};

thread_local Watchdog own_watchdog;

// Set on a spare thread.
thread_local SpareThread* this_spare = nullptr;
thread_local const Watchdog* watched_by = nullptr;

void serve_jobs(const std::shared_ptr<SpareThread>& self, const Watchdog* watchdog) {
  this_spare = self.get();
  watched_by = watchdog;
  std::unique_lock lock(self->mutex);
  self->tid = gettid();
  while (true) {
    self->changed.wait(lock, [&] { return self->is_dismissed || self->job.valid(); });
    if (self->is_dismissed) return;
    std::packaged_task<void()> job = std::move(self->job);
    lock.unlock();
    job();
    lock.lock();
  }
}

// As against running, or waiting for a CPU.
bool is_asleep(int tid) {
  const std::string status = read_system_file(fmt::format("/proc/self/task/{}/status", tid)).value_or("");
  return status.find("\nState:\tR") == std::string::npos;
}

void Watchdog::start_spare_thread() {
  auto spare = std::make_shared<SpareThread>();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // It must not take the signals that others wait for.
  std::thread(serve_jobs, spare, this).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  spare_ = std::move(spare);
}

// Looks are counted, and not time, so that a profiler that was stopped or starved blames nobody. They add up over the
// job, so that many slow answers count as one that never comes.
bool Watchdog::attempt(const std::function<void()>& job) {
  if (!spare_) start_spare_thread();
  const std::shared_ptr<SpareThread> spare = spare_;
  std::packaged_task<void()> task(job);
  std::future<void> done = task.get_future();
  {
    const std::scoped_lock lock(spare->mutex);
    spare->job = std::move(task);
  }
  spare->changed.notify_one();

  std::vector<Subject> seen_waiting;
  while (done.wait_for(kLookInterval) == std::future_status::timeout) {
    const std::scoped_lock lock(spare->mutex);
    const std::optional<Subject> subject = spare->in_call;
    if (!subject || !is_asleep(spare->tid)) continue;
    seen_waiting.push_back(*subject);
    if (std::ranges::count(seen_waiting, *subject) < kLooksUntilHung) continue;
    spare->is_dismissed = true;
    bans_.push_back({*subject, Clock::now(), std::exchange(spare_, nullptr)});
    return false;
  }
  done.get();
  return true;
}

}  // namespace

void run_watched(const std::function<void()>& job) { this_spare ? job() : own_watchdog.run(job); }

bool has_hung_calls() { return own_watchdog.has_bans(); }

bool watchdog::enter(Subject subject) {
  if (watched_by->is_banned(subject)) return false;
  const std::scoped_lock lock(this_spare->mutex);
  this_spare->in_call = subject;
  return true;
}

void watchdog::leave() {
  const std::scoped_lock lock(this_spare->mutex);
  this_spare->in_call.reset();
  if (this_spare->is_dismissed) throw LeftBehind();
}

}  // namespace pybpfprof
