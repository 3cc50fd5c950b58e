#include "python/debug_offsets.h"

#include <algorithm>
#include <array>

namespace pybpfprof {
namespace {

struct Correction {
  std::string_view described;
  std::string_view member;
};

constexpr std::array<Correction, 29> kCorrections{{
    {"runtime_state.interpreters_head", "_PyRuntimeState.interpreters.head"},
    {"interpreter_state.size", "sizeof PyInterpreterState"},
    {"interpreter_state.id", "PyInterpreterState.id"},
    {"interpreter_state.next", "PyInterpreterState.next"},
    {"interpreter_state.threads_head", "PyInterpreterState.threads.head"},
    {"interpreter_state.gc", "PyInterpreterState.gc"},
    {"interpreter_state.imports_modules", "PyInterpreterState.imports.modules"},
    {"interpreter_state.ceval_gil", "PyInterpreterState.ceval.gil"},
    {"interpreter_state.gil_runtime_state", "PyInterpreterState._gil"},
    {"thread_state.next", "PyThreadState.next"},
    {"thread_state.interp", "PyThreadState.interp"},
    {"thread_state.current_frame", "PyThreadState.current_frame"},
    {"thread_state.thread_id", "PyThreadState.thread_id"},
    {"thread_state.datastack_chunk", "PyThreadState.datastack_chunk"},
    {"thread_state.status", "PyThreadState._status"},
    {"interpreter_frame.previous", "_PyInterpreterFrame.previous"},
    {"interpreter_frame.executable", "_PyInterpreterFrame.f_executable"},
    {"interpreter_frame.instr_ptr", "_PyInterpreterFrame.instr_ptr"},
    {"interpreter_frame.localsplus", "_PyInterpreterFrame.localsplus"},
    {"interpreter_frame.owner", "_PyInterpreterFrame.owner"},
    {"interpreter_frame.tlbc_index", "_PyInterpreterFrame.tlbc_index"},
    {"code_object.filename", "PyCodeObject.co_filename"},
    {"code_object.qualname", "PyCodeObject.co_qualname"},
    {"code_object.linetable", "PyCodeObject.co_linetable"},
    {"code_object.firstlineno", "PyCodeObject.co_firstlineno"},
    {"code_object.co_code_adaptive", "PyCodeObject.co_code_adaptive"},
    {"code_object.co_tlbc", "PyCodeObject.co_tlbc"},
    {"pyobject.ob_type", "PyObject.ob_type"},
    {"unicode_object.asciiobject_size", "sizeof PyASCIIObject"},
}};

// Its own layout is fixed within a series.
class Description {
 public:
  Description(const MemoryReader& file, uint64_t runtime, const OffsetTable& layout)
      : file_(file), runtime_(runtime), layout_(layout) {}

  std::optional<uint64_t> operator[](std::string_view name) const {
    const uint32_t offset = layout_[fmt::format("_Py_DebugOffsets.{}", name)];
    return offset ? file_.read_value<uint64_t>(runtime_ + offset) : std::nullopt;
  }

  bool fits(const OffsetTable& table) const {
    return std::ranges::all_of(kCorrections, [&](const Correction& entry) {
      const auto value = (*this)[entry.described];
      return !value || !table.has(entry.member) || *value == table[entry.member];
    });
  }

 private:
  const MemoryReader& file_;
  uint64_t runtime_;
  const OffsetTable& layout_;
};

}  // namespace

std::optional<DebugOffsetsHeader> read_debug_offsets_header(const MemoryReader& file, uint64_t runtime) {
  struct Stored {
    std::array<char, 8> cookie;
    uint64_t version;
    uint64_t free_threaded;
  };
  const auto stored = file.read_value<Stored>(runtime);
  if (!stored || std::string_view(stored->cookie.data(), stored->cookie.size()) != "xdebugpy") return std::nullopt;
  return DebugOffsetsHeader{stored->version, stored->free_threaded != 0};
}

std::optional<OffsetTable> table_described(const MemoryReader& file, uint64_t runtime,
                                           const std::vector<OffsetTable>& series) {
  const OffsetTable& newest = series.back();
  const Description description(file, runtime, newest);
  const auto collecting = description["gc.collecting"];
  if (!collecting) return std::nullopt;

  const auto fitting = std::ranges::find_if(series, [&](const OffsetTable& table) { return description.fits(table); });
  OffsetTable table = fitting == series.end() ? newest : *fitting;
  if (fitting == series.end()) {
    for (const auto& [described, member] : kCorrections) {
      if (const auto value = description[described]) table.correct(member, *value);
    }
    table.correct("PyThreadState.datastack_top", table["PyThreadState.datastack_chunk"] + sizeof(void*));
    table.forget("PyInterpreterState.func_state.next_version");
    table.forget("PyInterpreterState.stoptheworld.requester");
  }
  // These follow the public part of a thread's state, which patch releases add to.
  const uint32_t growth = description["thread_state.size"].value_or(0) - table["sizeof PyThreadState"];
  for (const auto* member : {"_PyThreadStateImpl.asyncio_running_loop", "_PyThreadStateImpl.asyncio_tasks_head"}) {
    table.correct(member, table[member] + growth);
  }
  table.correct("PyInterpreterState.gc.collecting", table["PyInterpreterState.gc"] + *collecting);
  return table;
}

}  // namespace pybpfprof
