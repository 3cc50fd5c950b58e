#pragma once

#include "python/object_reader.h"

namespace pybpfprof {

// Like repr() for None, bool, int, float, str, bytes, and for a tuple, list, set or dict of those, but shortened with
// "...". Any other object is "<ItsType object>". Valid UTF-8 on one line.
std::string describe_value(const ObjectReader& objects, Address object, Address interpreter_state);

}  // namespace pybpfprof
