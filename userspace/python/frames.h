#pragma once

#include "python/object_reader.h"

// Frames as user space reads them, which is right only while they stand still.
namespace pybpfprof {

struct StillFrame {
  Address address = 0;
  Address code = 0;
  int32_t position = 0;  // As in a frame_record.
};

StillFrame read_frame(const ObjectReader& objects, Address frame);

// Innermost first: the frames that the BPF walker sends records for.
std::vector<StillFrame> frames_of_thread(const ObjectReader& objects, Address thread_state);

// One of a code object's arguments, locals and variables of enclosing functions.
struct Variable {
  std::string name;
  uint32_t slot = 0;
  bool is_argument = false;
  bool may_be_cell = false;
};

// Arguments first. At most 256.
std::vector<Variable> variables_of(const ObjectReader& objects, Address code);

// 0 while it is unbound.
Address value_of(const ObjectReader& objects, Address frame, const Variable& variable);

}  // namespace pybpfprof
