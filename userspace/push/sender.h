#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "push/credentials.h"
#include "push/protocol.h"
#include "push/request_queue.h"
#include "push/retry.h"

namespace pybpfprof {

struct Server {
  const Protocol* protocol = nullptr;
  std::string url;
  Credentials credentials;
};

struct SendOptions {
  TlsOptions tls;
  Duration timeout = std::chrono::seconds(10);
  uint64_t queue_bytes = 8 << 20;
};

// In samples. Each that was queued, in this run or an earlier one, is in exactly one of the first three.
struct DeliveryCounts {
  int64_t sent = 0;
  int64_t queued = 0;
  std::map<std::string, int64_t> dropped;  // By reason.
  int64_t failed_attempts = 0;             // In requests.
};

// Delivers requests to one server, in order, from a thread of its own. A request is sent again until the server
// answers, so one whose answer was lost arrives twice.
class Sender {
 public:
  // Checks the URL, the credentials and the queue's folder, which may be empty. Throws Error.
  Sender(Server server, const SendOptions& options, const std::filesystem::path& queue_folder);
  ~Sender();

  void start();

  // Never waits for the server.
  void enqueue(Request request);

  // Lets the thread end once the queue is empty, and at `deadline` at the latest.
  void close(TimePoint deadline);

  // Waits for that, and accounts for what is left.
  void join();

  DeliveryCounts counts() const;
  const Protocol& protocol() const { return *server_.protocol; }

 private:
  void run();
  std::optional<RequestQueue::Item> wait_for_turn();
  Response post(const std::string& body);
  void settle(const RequestQueue::Item& item, const Response& response);
  void retry_later(const Response& response, const std::string& problem);
  void drop(int64_t samples, const std::string& reason, std::string_view detail = {});
  void log(std::string_view text) const;
  bool closing() const { return deadline_.load() != TimePoint::max(); }

  const Server server_;
  const Duration timeout_;
  HttpClient client_;
  std::atomic<TimePoint> deadline_ = TimePoint::max();

  mutable std::mutex mutex_;  // Guards what follows. Never held during a request.
  std::condition_variable changed_;
  RequestQueue queue_;
  DeliveryCounts counts_;
  Backoff backoff_;
  TimePoint backoff_end_;
  TimePoint retry_after_;  // The server's own wish, which holds even while we are closing.
  std::string last_problem_;
  std::pair<uint64_t, int> suspect_;  // A request, and how often the server has failed on it.

  std::thread thread_;
};

}  // namespace pybpfprof
