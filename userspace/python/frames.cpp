#include "python/frames.h"

#include <algorithm>

#include "python/objects.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostVariables = 256;
constexpr size_t kLongestVariableName = 128;
constexpr size_t kMostSlots = 1 << 16;

// Through 3.10 there are three tuples of names. An argument that is captured is in two, and lives in its cell.
std::vector<Variable> variables_in_tuples(const ObjectReader& objects, Address code) {
  std::vector<Variable> variables;
  uint32_t first_slot = 0;
  for (const std::string_view names :
       {"PyCodeObject.co_varnames", "PyCodeObject.co_cellvars", "PyCodeObject.co_freevars"}) {
    const Address tuple = objects.member(code, names);
    const bool are_cells = !names.ends_with("varnames");
    uint32_t slot = first_slot;
    for (const Address item : objects.sequence_items(tuple, kMostVariables)) {
      Variable variable{objects.text(item, kLongestVariableName).value_or(""), slot++, false, are_cells};
      const auto argument = std::ranges::find(variables, variable.name, &Variable::name);
      if (argument != variables.end() && names.ends_with("cellvars")) {
        *argument = std::move(variable);
      } else if (variables.size() < kMostVariables) {
        variables.push_back(std::move(variable));
      }
    }
    first_slot += objects.member(tuple, "PyVarObject.ob_size");
  }
  return variables;
}

std::vector<Variable> variables_with_kinds(const ObjectReader& objects, Address code) {
  const auto names = objects.sequence_items(objects.member(code, "PyCodeObject.co_localsplusnames"), kMostVariables);
  const auto kinds = read_bytes(objects.memory(), objects.layout(),
                                objects.member(code, "PyCodeObject.co_localspluskinds"), kMostSlots);
  const uint32_t cell_kinds = objects.offsets()["CO_FAST_CELL"] | objects.offsets()["CO_FAST_FREE"];
  std::vector<Variable> variables;
  for (uint32_t slot = 0; kinds && slot < std::min(names.size(), kinds->size()); ++slot) {
    variables.push_back({objects.text(names[slot], kLongestVariableName).value_or(""), slot, false,
                         (static_cast<uint8_t>((*kinds)[slot]) & cell_kinds) != 0});
  }
  return variables;
}

}  // namespace

StillFrame read_frame(const ObjectReader& objects, Address frame) {
  const python_layout& offsets = objects.layout().walker;
  const Address code = objects.reference_at(frame + offsets.frame_code);
  if (offsets.frame_style == FRAMES_OBJECTS) return {frame, code, objects.at<int32_t>(frame + offsets.frame_position)};
  Address bytecode = code + offsets.code_bytecode;
  if (const auto copy = objects.member<uint32_t>(frame, "_PyInterpreterFrame.tlbc_index")) {
    bytecode = objects.at(objects.at(code + offsets.code_tlbc) + offsets.tlbc_entries + copy * sizeof(Address));
  }
  return {frame, code, static_cast<int32_t>(objects.at(frame + offsets.frame_position) - bytecode)};
}

std::vector<StillFrame> frames_of_thread(const ObjectReader& objects, Address thread_state) {
  const python_layout& offsets = objects.layout().walker;
  Address frame =
      objects.at(offsets.thread_frame ? thread_state + offsets.thread_frame
                                      : objects.at(thread_state + offsets.thread_cframe) + offsets.cframe_frame);
  std::vector<StillFrame> frames;
  for (int step = 0; frame && step < MAX_FRAME_RECORDS && frames.size() < MAX_FRAMES; ++step) {
    const bool is_shim = objects.member<uint8_t>(frame, "_PyInterpreterFrame.owner") > offsets.owner_last_python;
    if (!is_shim) frames.push_back(read_frame(objects, frame));
    frame = objects.at(frame + offsets.frame_previous);
  }
  return frames;
}

std::vector<Variable> variables_of(const ObjectReader& objects, Address code) {
  const OffsetTable& offsets = objects.offsets();
  std::vector<Variable> variables = offsets.has("PyCodeObject.co_localsplusnames") ? variables_with_kinds(objects, code)
                                                                                   : variables_in_tuples(objects, code);
  const auto flags = objects.member<uint32_t>(code, "PyCodeObject.co_flags");
  const size_t arguments = size_t{objects.member<uint32_t>(code, "PyCodeObject.co_argcount")} +
                           objects.member<uint32_t>(code, "PyCodeObject.co_kwonlyargcount") +
                           ((flags & offsets["CO_VARARGS"]) != 0) + ((flags & offsets["CO_VARKEYWORDS"]) != 0);
  for (size_t i = 0; i < std::min(arguments, variables.size()); ++i) variables[i].is_argument = true;
  return variables;
}

Address value_of(const ObjectReader& objects, Address frame, const Variable& variable) {
  const uint32_t slots = objects.offsets().first_of({"_PyInterpreterFrame.localsplus", "PyFrameObject.f_localsplus"});
  const Address value = objects.reference_at(frame + slots + variable.slot * sizeof(Address));
  // An inlined comprehension can put a plain value in a cell's slot.
  return variable.may_be_cell && objects.type_of(value).is("cell") ? objects.member(value, "PyCellObject.ob_ref")
                                                                   : value;
}

}  // namespace pybpfprof
