#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace pybpfprof {

// The names of an enum's values, in their order.
template <typename Enum, size_t Count>
struct EnumNames {
  std::array<std::string_view, Count> names;

  constexpr std::string_view name(Enum value) const { return names.at(static_cast<size_t>(value)); }

  constexpr std::optional<Enum> find(std::string_view name) const {
    for (size_t i = 0; i < Count; ++i) {
      if (names[i] == name) return static_cast<Enum>(i);
    }
    return std::nullopt;
  }
};

}  // namespace pybpfprof
