#include "push/request_queue.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cinttypes>

#include "base/unique_fd.h"
#include "push/log.h"
#include "push/spool.h"

namespace pybpfprof {

RequestQueue::RequestQueue(std::filesystem::path folder, uint64_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {
  if (folder_.empty()) return;
  constexpr uint64_t kMaxRequestBytes = 64 << 20;
  for (const SpoolFile& file : open_spool(folder_)) {
    uint64_t id = 0;
    Entry entry{.bytes = file.bytes};
    if (std::sscanf(file.name.c_str(), "%12" SCNu64 "-%12" SCNd64, &id, &entry.samples) == 2 && entry.samples >= 0 &&
        file.name == file_of(id, entry).filename() && file.bytes <= kMaxRequestBytes && !entries_.contains(id)) {
      insert(id, entry);
    }
  }
}

std::filesystem::path RequestQueue::file_of(uint64_t id, const Entry& entry) const {
  return folder_ / fmt::format("{:012}-{}.request", id, entry.samples);
}

void RequestQueue::insert(uint64_t id, Entry entry) {
  next_id_ = std::max(next_id_, id + 1);
  bytes_ += entry.bytes;
  samples_ += entry.samples;
  entries_.emplace(id, std::move(entry));
}

int64_t RequestQueue::push(Request request) {
  Entry entry{request.samples, request.body.size(), std::move(request.body)};
  int64_t dropped = 0;
  while (!empty() && bytes_ + entry.bytes > max_bytes_) {
    dropped += entries_.begin()->second.samples;
    remove(entries_.begin()->first);
  }
  if (!folder_.empty()) {
    try {
      write_to_spool(file_of(next_id_, entry), *entry.body);
      entry.body.reset();
    } catch (const Error& error) {
      log_failure(error);  // A full disk need not stop the pushes.
    }
  }
  insert(next_id_, std::move(entry));
  return dropped;
}

RequestQueue::Item RequestQueue::front() const {
  const auto& [id, entry] = *entries_.begin();
  if (entry.body) return {id, entry.samples, entry.body};
  // Never through a link: the folder's owner could have root send any file to the server.
  const UniqueFd file(open(file_of(id, entry).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string body(entry.bytes, '\0');
  if (!file || read(file.get(), body.data(), body.size()) != std::ssize(body)) return {id, entry.samples};
  return {id, entry.samples, std::move(body)};
}

bool RequestQueue::remove(uint64_t id) {
  const auto node = entries_.extract(id);
  if (!node) return false;
  if (!node.mapped().body) unlink(file_of(id, node.mapped()).c_str());
  bytes_ -= node.mapped().bytes;
  samples_ -= node.mapped().samples;
  return true;
}

int64_t RequestQueue::samples_in_memory() const {
  int64_t total = 0;
  for (const auto& [id, entry] : entries_) total += entry.body ? entry.samples : 0;
  return total;
}

}  // namespace pybpfprof
