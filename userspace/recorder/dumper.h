#pragma once

#include <functional>

#include "profile/dump.h"
#include "recorder/record_options.h"

namespace pybpfprof {

// Takes the stack of every thread of a target that is running already, with a recording of a few milliseconds.
// Of the options, the target, the kinds of frames and `tasks` count. `use` gets the result before the BPF programs
// are detached, which takes longer than the dump. Throws Error.
void take_dump(RecordOptions options, bool with_locals, const std::function<void(const Dump&)>& use);

}  // namespace pybpfprof
