#include "push/exporter.h"

#include <fmt/core.h>
#include <malloc.h>

#include <csignal>

#include "formats/gzip.h"
#include "formats/pprof.h"
#include "push/log.h"

namespace pybpfprof {
namespace {

constexpr size_t kMaxWaitingWindows = 16;

// Threads inherit the mask. Signals are for the sampling thread.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::string describe_origin(const Origin& origin) {
  std::string text = " on " + origin.host;
  for (const auto& [name, value] : origin.labels) text += fmt::format(", {}={}", name, value);
  return text;
}

// A failure costs one window one destination, and the agent goes on.
bool attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::exception& failure) {
    log_failure(failure);
    return false;
  }
}

}  // namespace

Exporter::Exporter(ExportOptions options) : options_(std::move(options)) {
  const std::filesystem::path folder = options_.folder;
  if (!folder.empty()) folder_.emplace(folder, options_.retention);
  for (const Server& server : options_.servers) {
    const std::string_view name = server.protocol->name;
    try {
      senders_.emplace_back(server, options_.send, folder.empty() ? folder : folder / fmt::format("queue-{}", name));
    } catch (const Error& error) {
      throw Error(fmt::format("--{}: {}", name, error.what()), error.remedy());
    }
  }
  if (!options_.stats_file.empty()) stats_file_.emplace(options_.stats_file);
}

Exporter::~Exporter() { stop_encoding(); }

void Exporter::start() {
  const SignalsBlocked blocked;
  if (folder_) log_line("keeping windows in " + options_.folder);
  for (Sender& sender : senders_) sender.start();
  thread_ = std::thread(&Exporter::run, this);
}

void Exporter::submit(Profile window) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(window));
  if (waiting_.size() > kMaxWaitingWindows) {
    const Profile& oldest = waiting_.front();
    overtaken_.samples_taken += oldest.info.samples_taken;
    overtaken_.lost["export too slow"] += oldest.total_periods();
    for (const auto& [reason, count] : oldest.info.lost) overtaken_.lost[reason] += count;
    waiting_.pop_front();
  }
  changed_.notify_one();
}

void Exporter::finish(TimePoint deadline) {
  stop_encoding();
  for (Sender& sender : senders_) sender.close(deadline);
  for (Sender& sender : senders_) sender.join();
  write_stats();
  log_line(fmt::format("stopped after {} windows with {} samples", stats_.windows, stats_.samples));
}

void Exporter::stop_encoding() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Exporter::run() {
  while (std::optional<Profile> window = next_window()) {
    export_window(*window);
    window.reset();
    malloc_trim(0);  // Or the busiest window would set the agent's size for good.
    if (stats_file_ && !stats_file_->is_stream()) write_stats();
  }
}

std::optional<Profile> Exporter::next_window() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return finishing_ || !waiting_.empty(); });
  if (waiting_.empty()) return std::nullopt;
  Profile window = std::move(waiting_.front());
  waiting_.pop_front();
  const RecordingInfo overtaken = std::exchange(overtaken_, {});
  lock.unlock();
  stats_.note_losses(overtaken);
  return window;
}

void Exporter::export_window(Profile& window) {
  // Each start is a reading of the wall clock, a moment off the last end. A real step of the clock is followed.
  RecordingInfo& info = window.info;
  if (abs(info.start - last_end_) < std::chrono::milliseconds(100)) info.start = last_end_;
  last_end_ = info.start + info.duration;

  stats_.note_window(window);
  if (folder_ && !attempt([&] { store(window); })) ++stats_.windows_not_stored;
  for (Sender& sender : senders_) {
    attempt([&] {
      for (Request& request : sender.protocol().encode(window, options_.origin, options_.request_bytes)) {
        sender.enqueue(std::move(request));
      }
    });
  }
}

void Exporter::store(Profile& window) {
  using std::chrono::milliseconds;
  RecordingInfo& info = window.info;
  info.target += describe_origin(options_.origin);
  folder_->add({floor<milliseconds>(info.start), floor<milliseconds>(info.start + info.duration)},
               gzip(encode_pprof(window)));
}

void Exporter::write_stats() {
  if (!stats_file_) return;
  for (const Sender& sender : senders_) stats_.servers[std::string(sender.protocol().name)] = sender.counts();
  attempt([&] { stats_file_->commit(stats_.json()); });
}

}  // namespace pybpfprof
