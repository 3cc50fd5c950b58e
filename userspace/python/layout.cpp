#include "python/layout.h"

#include <algorithm>

namespace pybpfprof {
namespace {

// Enough to hold a word at each of the offsets.
uint32_t size_covering(std::initializer_list<uint32_t> offsets) { return std::max(offsets) + sizeof(uint64_t); }

uint32_t mask_of(const OffsetTable& table, std::string_view bit) {
  return table.has(bit) ? 1U << (table[bit] % 32) : 0;
}

void describe_threads(const OffsetTable& table, const PythonVersion& version, python_layout& out) {
  out.interpreter_next = table["PyInterpreterState.next"];
  out.interpreter_threads = table.first_of({"PyInterpreterState.threads.head", "PyInterpreterState.tstate_head"});
  if (version.free_threaded) out.interpreter_stopper = table["PyInterpreterState.stoptheworld.requester"];
  out.thread_next = table["PyThreadState.next"];
  out.thread_interpreter = table["PyThreadState.interp"];
  out.thread_id = table["PyThreadState.thread_id"];
  out.thread_status = table["PyThreadState._status"];
  out.thread_bound_mask = mask_of(table, "bit PyThreadState._status.bound_gilstate");
  out.thread_active_mask = mask_of(table, "bit PyThreadState._status.active");
  out.thread_frame = table.first_of({"PyThreadState.current_frame", "PyThreadState.frame"});
  out.thread_cframe = table["PyThreadState.cframe"];
  out.thread_chunk = table["PyThreadState.datastack_chunk"];
  out.thread_chunk_top = table["PyThreadState.datastack_top"];
  out.thread_context_version = table["PyThreadState.context_ver"];
  out.thread_size =
      size_covering({out.thread_context_version, out.thread_next, out.thread_interpreter, out.thread_id,
                     out.thread_status, out.thread_frame, out.thread_cframe, out.thread_chunk, out.thread_chunk_top});
}

void describe_frames(const OffsetTable& table, python_layout& out) {
  out.frame_style = table.has("_PyInterpreterFrame.is_entry") ? FRAMES_ENTRY_MARKED
                    : table.has("_PyInterpreterFrame.owner")  ? FRAMES_ENTRY_SHIMS
                                                              : FRAMES_OBJECTS;
  out.cframe_frame = table["_PyCFrame.current_frame"];
  out.cframe_previous = table.first_of({"_PyCFrame.previous", "CFrame.previous"});
  out.chunk_previous = table["_PyStackChunk.previous"];
  out.chunk_size = table["_PyStackChunk.size"];
  out.frame_previous = table.first_of({"_PyInterpreterFrame.previous", "PyFrameObject.f_back"});
  out.frame_code =
      table.first_of({"_PyInterpreterFrame.f_executable", "_PyInterpreterFrame.f_code", "PyFrameObject.f_code"});
  out.frame_position =
      table.first_of({"_PyInterpreterFrame.instr_ptr", "_PyInterpreterFrame.prev_instr", "PyFrameObject.f_lasti"});
  out.frame_owner = table["_PyInterpreterFrame.owner"];
  out.frame_is_entry = table["_PyInterpreterFrame.is_entry"];
  out.frame_tlbc_index = table["_PyInterpreterFrame.tlbc_index"];
  out.frame_size = size_covering({out.frame_previous, out.frame_code, out.frame_position, out.frame_owner,
                                  out.frame_is_entry, out.frame_tlbc_index});
  out.owner_mask = out.frame_owner ? UINT8_MAX : 0;
  out.is_entry_mask = out.frame_is_entry ? UINT8_MAX : 0;
  out.tlbc_index_mask = out.frame_tlbc_index ? UINT32_MAX : 0;
  out.owner_thread = table["FRAME_OWNED_BY_THREAD"];
  out.owner_generator = out.frame_owner ? table["FRAME_OWNED_BY_GENERATOR"] : UINT8_MAX;
  out.owner_last_python = table["FRAME_OWNED_BY_FRAME_OBJECT"];
}

void describe_code(const OffsetTable& table, python_layout& out) {
  out.code_name = table.first_of({"PyCodeObject.co_qualname", "PyCodeObject.co_name"});
  out.code_file = table["PyCodeObject.co_filename"];
  out.code_lines = table.first_of({"PyCodeObject.co_linetable", "PyCodeObject.co_lnotab"});
  out.code_first_line = table["PyCodeObject.co_firstlineno"];
  out.code_version = table["PyCodeObject.co_version"];
  out.code_bytecode = table["PyCodeObject.co_code_adaptive"];
  out.code_tlbc = table["PyCodeObject.co_tlbc"];
  out.tlbc_entries = table["_PyCodeArray.entries"];
  out.code_size = size_covering({out.code_name, out.code_file, out.code_lines, out.code_first_line, out.code_version,
                                 out.code_tlbc, table["PyCodeObject._co_firsttraceable"]});
  // From 3.13 each interpreter counts its own code versions.
  if (table.has("_Py_DebugOffsets.interpreter_state.id")) out.interpreter_id = table["PyInterpreterState.id"];
}

void describe_objects(const OffsetTable& table, python_layout& out) {
  out.object_type = table["PyObject.ob_type"];
  out.object_size = table["PyVarObject.ob_size"];
  out.bytes_data = table.first_of({"PyBytesObject.ob_sval", "PyStringObject.ob_sval"});
  out.text_length = table["PyASCIIObject.length"];
  out.text_state = table["PyASCIIObject.state"];
  out.text_ascii_data = table["sizeof PyASCIIObject"];
  out.text_compact_data = table["sizeof PyCompactUnicodeObject"];
  out.text_kind_shift = table["bit PyASCIIObject.state.kind"] % 32;
  out.text_ascii_shift = table["bit PyASCIIObject.state.ascii"] % 32;
}

LineFormat line_format_of(const OffsetTable& table) {
  if (table.has("PyCodeObject.co_qualname")) return LineFormat::locations;
  if (table.has("PyCodeObject.co_linetable")) return LineFormat::ranges;
  return table.has("PyStringObject.ob_sval") ? LineFormat::unsigned_steps : LineFormat::signed_steps;
}

}  // namespace

std::optional<Layout> layout_of(const PythonVersion& version, const OffsetTable& offsets) {
  Layout layout{version, offsets};
  python_layout& walker = layout.walker;
  describe_threads(offsets, version, walker);
  describe_frames(offsets, walker);
  describe_code(offsets, walker);
  describe_objects(offsets, walker);
  layout.line_format = line_format_of(offsets);
  layout.first_traceable = offsets["PyCodeObject._co_firsttraceable"];
  layout.text_compact_shift = offsets["bit PyASCIIObject.state.compact"] % 32;
  layout.text_data_pointer = offsets["PyUnicodeObject.data"];
  const bool fits = walker.thread_size < THREAD_STATE_COPY && walker.frame_size < FRAME_COPY &&
                    walker.code_size < CODE_COPY && walker.text_ascii_data <= OBJECT_HEADER_COPY;
  return fits ? std::optional(std::move(layout)) : std::nullopt;
}

}  // namespace pybpfprof
