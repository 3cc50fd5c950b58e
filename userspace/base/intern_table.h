#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

namespace pybpfprof {

// Ids are enums, so that one kind cannot be passed for another. They count up from 0.
template <typename Id>
constexpr uint32_t index_of(Id id) {
  return static_cast<uint32_t>(id);
}

// Gives equal values one id. Id 0 is the default value of T.
template <typename Id, typename T>
class InternTable {
 public:
  InternTable() { intern(T{}); }

  Id intern(const T& value) {
    const auto [entry, added] = ids_.try_emplace(value, static_cast<Id>(values_.size()));
    if (added) values_.push_back(value);
    return entry->second;
  }

  // References last until the next intern().
  const T& operator[](Id id) const { return values_[index_of(id)]; }
  const std::vector<T>& values() const { return values_; }
  uint32_t size() const { return values_.size(); }

 private:
  std::vector<T> values_;
  absl::flat_hash_map<T, Id> ids_;
};

}  // namespace pybpfprof
