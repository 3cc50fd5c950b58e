#include "resolve/inspector.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/unique_fd.h"
#include "resolve/runtime_finder.h"

namespace pybpfprof {

struct Inspector::Queues {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<InspectionRequest> requests;
  std::vector<Inspection> results;
  bool closing = false;
  UniqueFd ready{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

Inspector::Inspector() : queues_(std::make_shared<Queues>()), worker_(work, queues_) {}

Inspector::~Inspector() {
  {
    const std::scoped_lock lock(queues_->mutex);
    queues_->closing = true;
  }
  queues_->changed.notify_one();
  // A target's file system can keep a read waiting for ever.
  busy() ? worker_.detach() : worker_.join();
}

void Inspector::work(const std::shared_ptr<Queues>& queues) {
  RuntimeFinder finder;
  std::unique_lock lock(queues->mutex);
  while (true) {
    queues->changed.wait(lock, [&] { return queues->closing || !queues->requests.empty(); });
    if (queues->closing) return;
    const InspectionRequest request = std::move(queues->requests.front());
    queues->requests.pop_front();
    lock.unlock();
    Inspection result = finder.inspect(request);
    lock.lock();
    const bool worth_a_wakeup = result.runtime || queues->requests.empty();
    queues->results.push_back(std::move(result));
    if (worth_a_wakeup) eventfd_write(queues->ready.get(), 1);
  }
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
  eventfd_t unused = 0;
  eventfd_read(fd(), &unused);
  outstanding_ -= queues_->results.size();
  return std::exchange(queues_->results, {});
}

}  // namespace pybpfprof
