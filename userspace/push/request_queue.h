#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "push/request.h"

namespace pybpfprof {

// What a server has yet to accept, oldest first, within a limit on its size.
// With a folder, each request is a file there, and is found again at the next start. Used from one thread at a time.
class RequestQueue {
 public:
  struct Item {
    uint64_t id = 0;
    int64_t samples = 0;
    std::optional<std::string> body;  // Empty if its file is gone.
  };

  // An empty `folder` keeps everything in memory. Throws Error.
  RequestQueue(std::filesystem::path folder, uint64_t max_bytes);

  // Returns the samples of the oldest requests, which had to make room. The newest is always kept.
  int64_t push(Request request);

  Item front() const;

  // False if it had to make room in the meantime.
  bool remove(uint64_t id);

  bool empty() const { return entries_.empty(); }
  int64_t samples() const { return samples_; }

  // Those that the next start will not find.
  int64_t samples_in_memory() const;

 private:
  struct Entry {
    int64_t samples = 0;
    uint64_t bytes = 0;
    std::optional<std::string> body;  // Empty if it is in a file.
  };

  std::filesystem::path file_of(uint64_t id, const Entry& entry) const;
  void insert(uint64_t id, Entry entry);

  std::filesystem::path folder_;
  uint64_t max_bytes_;
  std::map<uint64_t, Entry> entries_;
  uint64_t next_id_ = 0;
  uint64_t bytes_ = 0;
  int64_t samples_ = 0;
};

}  // namespace pybpfprof
