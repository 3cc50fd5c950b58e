#include "resolve/inspector.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/unique_fd.h"
#include "resolve/runtime_finder.h"

namespace pybpfprof {

namespace {

constexpr auto kLongestTurn = std::chrono::milliseconds(500);
constexpr size_t kMostInspectingThreads = 64;

}  // namespace

struct Inspector::Queues {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<InspectionRequest> requests;
  std::vector<Inspection> results;
  std::thread::id in_charge;            // Any other thread ends once it has its result.
  std::optional<TimePoint> busy_since;  // Of the one in charge.
  size_t replaced = 0;                  // Threads that have yet to end.
  UniqueFd ready{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

  bool is_overdue() const { return busy_since && Clock::now() > *busy_since + kLongestTurn; }
};

Inspector::Inspector() : queues_(std::make_shared<Queues>()) {
  const std::scoped_lock lock(queues_->mutex);
  start_worker();
}

Inspector::~Inspector() {
  {
    const std::scoped_lock lock(queues_->mutex);
    queues_->in_charge = {};
  }
  queues_->changed.notify_one();
  // A target's file system can keep a read waiting for ever.
  busy() ? worker_.detach() : worker_.join();
}

void Inspector::start_worker() {
  std::thread next(work, queues_);
  if (worker_.joinable()) {
    worker_.detach();
    ++queues_->replaced;
  }
  worker_ = std::move(next);
  queues_->in_charge = worker_.get_id();
  queues_->busy_since.reset();
}

void Inspector::work(const std::shared_ptr<Queues>& queues) {
  RuntimeFinder finder;
  const auto is_in_charge = [&] { return queues->in_charge == std::this_thread::get_id(); };
  std::unique_lock lock(queues->mutex);
  while (true) {
    queues->changed.wait(lock, [&] { return !is_in_charge() || !queues->requests.empty(); });
    if (!is_in_charge()) return;
    const InspectionRequest request = std::move(queues->requests.front());
    queues->requests.pop_front();
    queues->busy_since = Clock::now();
    lock.unlock();
    Inspection result = finder.inspect(request);
    lock.lock();
    if (is_in_charge()) {
      queues->busy_since.reset();
    } else if (queues->replaced > 0) {
      --queues->replaced;
    }
    const bool worth_a_wakeup = result.runtime || queues->requests.empty();
    queues->results.push_back(std::move(result));
    if (worth_a_wakeup) eventfd_write(queues->ready.get(), 1);
  }
}

bool Inspector::is_held_up() const {
  if (!busy()) return false;
  const std::scoped_lock lock(queues_->mutex);
  return queues_->replaced > 0 || queues_->is_overdue();
}

void Inspector::submit(std::vector<InspectionRequest> requests) {
  if (requests.empty()) return;
  outstanding_ += requests.size();
  {
    const std::scoped_lock lock(queues_->mutex);
    std::ranges::move(requests, std::back_inserter(queues_->requests));
  }
  queues_->changed.notify_one();
}

int Inspector::fd() const { return queues_->ready.get(); }

std::vector<Inspection> Inspector::take_results() {
  if (!busy()) return {};
  const std::scoped_lock lock(queues_->mutex);
  if (queues_->is_overdue() && queues_->replaced < kMostInspectingThreads) start_worker();
  eventfd_t unused = 0;
  eventfd_read(fd(), &unused);
  outstanding_ -= queues_->results.size();
  return std::exchange(queues_->results, {});
}

}  // namespace pybpfprof
