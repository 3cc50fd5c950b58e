#include "profile/recording_info.h"

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<Mode, 4> kModeNames{{"cpu", "wall", "off-cpu", "gil"}};

std::string_view name_of(Mode mode) { return kModeNames.name(mode); }

std::optional<Mode> mode_named(std::string_view name) { return kModeNames.find(name); }

}  // namespace pybpfprof
