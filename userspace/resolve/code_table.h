#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "events/event.h"
#include "profile/profile.h"
#include "python/code.h"

namespace pybpfprof {

// A code object's contents, shared by all processes that run the same.
struct SharedCode {
  Code code;
  uint64_t window = 0;  // The one that `frames` belongs to.
  absl::flat_hash_map<int32_t, FrameId> frames;
};

// Decodes code events, and keeps one copy of equal code for as long as any process has it.
class CodeStore {
 public:
  // What the event lacks is read from the process. Null if the name cannot be had.
  std::shared_ptr<SharedCode> decode(const CodeEvent& event, const Layout& layout, const MemoryReader& process);

  std::shared_ptr<SharedCode> share(Code code);

 private:
  absl::flat_hash_map<size_t, std::weak_ptr<SharedCode>> by_hash_;
  size_t next_purge_ = 0;
};

// One process's code, by key. The kernel side never says that code was freed, so memory is bounded by generations:
// when the table is full, all keys are changed, and the code that still runs is sent again.
class CodeTable {
 public:
  // Returns whether a new generation must begin.
  bool add(uint64_t key, std::shared_ptr<SharedCode> code);

  // Null for code that is unknown or could not be read.
  SharedCode* find(uint64_t key) const;

 private:
  using Generation = absl::flat_hash_map<uint64_t, std::shared_ptr<SharedCode>>;

  Generation current_;
  Generation previous_;  // For the samples that are still in the ring.
  size_t bytes_ = 0;
};

}  // namespace pybpfprof
