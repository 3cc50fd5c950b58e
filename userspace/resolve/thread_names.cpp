#include "resolve/thread_names.h"

#include <algorithm>

#include "os/checked_memory.h"
#include "os/process_memory.h"
#include "os/threads.h"
#include "os/watchdog.h"
#include "python/threading_module.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstNameRetry = 2ms;  // A thread is listed only after it has run a little.
constexpr Duration kNameSettles = 50ms;    // Many a thread starts by renaming itself.
constexpr Duration kLastNameRetry = 4s;

// Reading takes at most 0.5% of a core, but for a burst of 50 ms.
constexpr int kNamingRestFactor = 200;
constexpr Duration kNamingBurst = 50ms;
constexpr Duration kLongestNamingRound = 20ms;  // The ring is not read meanwhile.
constexpr Duration kWakeupCost = 50us;

using ThreadObjects = absl::flat_hash_map<uint64_t, Address>;

ThreadObjects thread_objects_of(const ObjectReader& objects, TrackedProcess& process) {
  ThreadObjects all;
  for (const Address state : interpreters_of(objects, process.python->addresses)) {
    ThreadObjects more = active_threads(objects, process.threading.find(objects, state));
    all.empty() ? all.swap(more) : all.merge(more);
  }
  return all;
}

std::optional<std::string> checked_name(PageCache& pages, const Layout& layout, Address object, int tid) {
  CheckedMemory checked(pages);
  const auto name =
      checked.read_consistently([&] { return thread_name(ObjectReader(checked, pages, layout), object); });
  // The ident of a thread that has ended soon belongs to another. Memory can be read only through one that lives.
  return name && ProcessMemory(tid).read_value<char>(object) ? *name : std::nullopt;
}

}  // namespace

void ThreadNames::on_new_thread(const TrackedProcess& process, TrackedThread& thread, uint64_t ident) {
  const TimePoint now = Clock::now();
  thread.ident = ident;
  thread.first_seen = now;
  thread.name_is_settled = false;
  due_[process.instance] = now;
  next_due_ = std::min(next_due_, now);
}

TimePoint ThreadNames::read(TrackedProcess& process, bool again, TimePoint now, Profile& profile) {
  pages_.set_process(process.readable_tid);
  const Layout& layout = *process.python->layout;
  const ObjectReader objects(pages_, layout);
  const ThreadObjects thread_objects = thread_objects_of(objects, process);
  TimePoint due = TimePoint::max();
  for (auto& [tid, thread] : process.threads) {
    if (thread.name_is_settled && !thread.python_name.empty() && !again) continue;
    const auto object = thread_objects.find(thread.ident);
    if (object != thread_objects.end() && thread_name(objects, object->second).value_or("") != thread.python_name) {
      thread.python_name = checked_name(pages_, layout, object->second, tid).value_or(thread.python_name);
      if (thread.id) profile[*thread.id].name = profile.intern(thread.name());
    }
    const Duration age = now - thread.first_seen;
    thread.name_is_settled = age >= (thread.python_name.empty() ? kLastNameRetry : kNameSettles);
    if (thread.name_is_settled) continue;
    due = std::min(
        due, thread.python_name.empty() ? now + std::max(age, kFirstNameRetry) : thread.first_seen + kNameSettles);
  }
  return due;
}

void ThreadNames::read_due(TimePoint now, Profile& profile) {
  if (now >= next_due(now)) run_watched([&] { read_round(now, profile); });
}

void ThreadNames::read_round(TimePoint now, Profile& profile) {
  const Duration cpu_before = thread_cpu_time();
  const TimePoint limit = Clock::now() + kLongestNamingRound;
  next_due_ = TimePoint::max();
  for (auto entry = due_.begin(); entry != due_.end();) {
    auto& [instance, due] = *entry;
    TrackedProcess* process = processes_.find(instance);
    if (process && due <= now && Clock::now() < limit) due = read(*process, false, now, profile);
    if (!process || due == TimePoint::max()) {
      due_.erase(entry++);
    } else {
      next_due_ = std::min(next_due_, due);
      ++entry;
    }
  }
  const Duration cost = thread_cpu_time() - cpu_before + kWakeupCost;
  rested_ = std::max(rested_, now - kNamingBurst * kNamingRestFactor) + cost * kNamingRestFactor;
}

void ThreadNames::read_again(Profile& profile) {
  const TimePoint now = Clock::now();
  run_watched([&] {
    for (auto& [instance, process] : processes_.all()) {
      if (process.id && !process.threads.empty()) read(process, true, now, profile);
    }
  });
}

}  // namespace pybpfprof
