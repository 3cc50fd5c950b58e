#include "push/sender.h"

#include <fmt/core.h>

#include "push/log.h"

namespace pybpfprof {
namespace {

constexpr int kMaxServerErrors = 10;  // About three minutes of back-off.
constexpr size_t kMaxQuotedBytes = 300;
constexpr const char* kQueueFull = "queue full";

std::string_view hint_for(int status) {
  if (status == 401 || status == 403) return " (check the token, the user and the tenant)";
  if (status == 404 || status == 405 || status == 415) return " (check the URL, and that the server takes profiles)";
  if (status == 413) return " (lower --request-size)";
  return status >= 300 && status < 400 ? " (redirects are not followed: give the final URL)" : "";
}

bool is_this_machine(const Url& url) { return url.host == "localhost" || url.host == "::1" || url.host == "127.0.0.1"; }

}  // namespace

Sender::Sender(Server server, const SendOptions& options, const std::filesystem::path& queue_folder)
    : server_(std::move(server)),
      timeout_(options.timeout),
      client_(Url::parse(server_.url, protocol().route), options.tls),
      queue_(queue_folder, options.queue_bytes) {
  server_.credentials.headers();
}

Sender::~Sender() {
  close(Clock::now());
  if (thread_.joinable()) thread_.join();
}

void Sender::start() {
  log("pushing to " + client_.url().text());
  if (server_.credentials.has_secret() && !client_.url().tls && !is_this_machine(client_.url())) {
    log("the URL is not https://, so the network can read the credentials");
  }
  if (!queue_.empty()) log(fmt::format("{} samples are still queued from an earlier run", queue_.samples()));
  thread_ = std::thread(&Sender::run, this);
}

void Sender::enqueue(Request request) {
  const std::lock_guard lock(mutex_);
  drop(queue_.push(std::move(request)), kQueueFull);
  changed_.notify_all();
}

void Sender::close(TimePoint deadline) {
  const std::lock_guard lock(mutex_);
  deadline_ = deadline;
  backoff_.reset();
  backoff_end_ = {};
  changed_.notify_all();
}

void Sender::join() {
  thread_.join();
  const std::lock_guard lock(mutex_);
  const int64_t lost = queue_.samples_in_memory();
  drop(lost, "not sent before the end", "with --output-dir the queue outlasts a restart");
  counts_.queued = queue_.samples() - lost;
  log(fmt::format("sent {} samples{}", counts_.sent,
                  counts_.queued ? fmt::format("; {} stay queued for the next start", counts_.queued) : ""));
}

DeliveryCounts Sender::counts() const {
  const std::lock_guard lock(mutex_);
  DeliveryCounts counts = counts_;
  if (thread_.joinable()) counts.queued = queue_.samples();
  return counts;
}

void Sender::run() {
  while (const auto item = wait_for_turn()) {
    const Response response = post(*item->body);
    const std::lock_guard lock(mutex_);
    settle(*item, response);
  }
}

std::optional<RequestQueue::Item> Sender::wait_for_turn() {
  std::unique_lock lock(mutex_);
  while (true) {
    const TimePoint now = Clock::now();
    const TimePoint turn = std::max({now, backoff_end_, retry_after_});
    if (closing() && (queue_.empty() || turn >= deadline_.load())) return std::nullopt;
    if (queue_.empty()) {
      changed_.wait(lock);
    } else if (turn > now) {
      changed_.wait_until(lock, turn);
    } else if (RequestQueue::Item item = queue_.front(); item.body) {
      return item;
    } else {
      queue_.remove(item.id);
      drop(item.samples, "queue file unreadable");
    }
  }
}

Response Sender::post(const std::string& body) {
  const TimePoint limit = Clock::now() + timeout_;
  try {
    Headers headers = server_.credentials.headers();
    headers.insert(protocol().headers.begin(), protocol().headers.end());
    headers.emplace("user-agent", "pybpfprof/" PYBPFPROF_VERSION);
    return client_.post(headers, body, [&] { return Clock::now() >= std::min(limit, deadline_.load()); });
  } catch (const std::exception& error) {
    return {.failure = error.what()};
  }
}

void Sender::settle(const RequestQueue::Item& item, const Response& response) {
  const std::string complaint = protocol().complaint(response).substr(0, kMaxQuotedBytes);
  const std::string problem = response.status == 0
                                  ? response.failure
                                  : fmt::format("status {}{}{}{}", response.status, hint_for(response.status),
                                                complaint.empty() ? "" : ": ", complaint);
  switch (judge_status(response.status)) {
    case RequestFate::accepted:
      counts_.sent += item.samples;
      if (!queue_.remove(item.id)) {
        counts_.dropped[kQueueFull] -= item.samples;
        if (counts_.dropped[kQueueFull] == 0) counts_.dropped.erase(kQueueFull);
      }
      if (!std::exchange(last_problem_, "").empty()) log("the server accepts profiles again");
      if (!complaint.empty()) log(problem);
      backoff_.reset();
      return;
    case RequestFate::refused:
      ++counts_.failed_attempts;
      if (queue_.remove(item.id)) drop(item.samples, "refused", problem);
      return;
    case RequestFate::suspect:
      suspect_ = {item.id, suspect_.first == item.id ? suspect_.second + 1 : 1};
      if (suspect_.second == kMaxServerErrors && queue_.remove(item.id)) drop(item.samples, "server error", problem);
      [[fallthrough]];
    case RequestFate::retry:
      retry_later(response, problem);
  }
}

void Sender::retry_later(const Response& response, const std::string& problem) {
  ++counts_.failed_attempts;
  const TimePoint now = Clock::now();
  // At the end, what is safe on disk is not worth waiting for.
  backoff_end_ = closing() && queue_.samples_in_memory() == 0 ? deadline_.load() : now + backoff_.next();
  retry_after_ = now + parse_retry_after(response.retry_after, std::chrono::system_clock::now()).value_or(Duration{});
  if (std::exchange(last_problem_, problem) != problem) log(problem + "; will try again");
}

void Sender::drop(int64_t samples, const std::string& reason, std::string_view detail) {
  if (samples == 0) return;
  const int64_t total = counts_.dropped[reason] += samples;
  log(fmt::format("dropped {} samples ({}, {} so far){}{}", samples, reason, total, detail.empty() ? "" : ": ",
                  detail));
}

void Sender::log(std::string_view text) const { log_line(fmt::format("{}: {}", protocol().name, text)); }

}  // namespace pybpfprof
