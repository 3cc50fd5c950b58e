#include "profile/state.h"

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<State, kStateCount> kStateNames{{"", "cpu", "cpu-no-gil", "run-queue", "gil-wait", "sleep", "lock",
                                                     "network", "file", "poll", "child", "stopped", "blocked", "task"}};

std::string_view name_of(State state) { return kStateNames.name(state); }

std::optional<State> state_named(std::string_view name) { return kStateNames.find(name); }

}  // namespace pybpfprof
