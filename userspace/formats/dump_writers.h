#pragma once

#include <iosfwd>

#include "profile/dump.h"

namespace pybpfprof {

// Safe to print on a terminal.
void write_dump_text(std::ostream& out, const Dump& dump);

void write_dump_json(std::ostream& out, const Dump& dump);

}  // namespace pybpfprof
