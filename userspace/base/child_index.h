#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace pybpfprof {

// Numbers the nodes of a tree in the order of their making; the root is 0. Most nodes of a call tree have one child,
// and that is found without a hash table, which would miss the caches.
class ChildIndex {
 public:
  // The child with this label, and whether it is new.
  std::pair<uint32_t, bool> child(uint32_t parent, uint32_t label) {
    const uint32_t next = first_children_.size();
    Child& first = first_children_[parent];
    if (first.node == 0) first = {next, label};
    const uint32_t node =
        first.label == label ? first.node : others_.try_emplace(uint64_t{parent} << 32 | label, next).first->second;
    if (node == next) first_children_.emplace_back();
    return {node, node == next};
  }

 private:
  struct Child {
    uint32_t node = 0;
    uint32_t label = 0;
  };

  std::vector<Child> first_children_{1};
  absl::flat_hash_map<uint64_t, uint32_t> others_;
};

}  // namespace pybpfprof
