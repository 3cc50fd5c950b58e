#include "python/runtime_file.h"

#include <semaphore.h>

#include <algorithm>
#include <array>

#include "python/accessor.h"
#include "python/debug_offsets.h"

namespace pybpfprof {
namespace {

// Why a file that holds CPython cannot be profiled.
struct Refusal {
  std::string reason;
};

// A program that embeds CPython and exports nothing still has the section, and may have a symbol table.
uint64_t symbol_address(const ElfFile& file, std::string_view name) {
  auto symbol = file.exported_symbol(name);
  if (!symbol && !file.exported_symbol("Py_GetVersion") && file.section_address(".PyRuntime")) {
    symbol = file.local_symbol(name);
  }
  return symbol ? symbol->address : 0;
}

uint64_t static_address(const ElfFile& file, std::string_view name) {
  return file.local_symbol(name).value_or(ElfSymbol{}).address;
}

// Before 3.11 there is no Py_Version, so each version is known by a symbol that it was the first to export.
PythonVersion version_by_symbols(const ElfFile& file) {
  constexpr std::array<std::pair<std::string_view, PythonVersion>, 6> kFirstExports{{
      {"Py_NewRef", {3, 10}},
      {"PyCMethod_New", {3, 9}},
      {"PyConfig_Clear", {3, 8}},
      {"_PyRuntime", {3, 7}},
      {"PyOS_FSPath", {3, 6}},
      {"PyMemoryView_Type", {2, 7}},
  }};
  for (const auto& [symbol, version] : kFirstExports) {
    if (symbol_address(file, symbol) && (version.major == 2) == (symbol_address(file, "PyString_Type") != 0)) {
      return version;
    }
  }
  throw Refusal{"it is a Python before 2.7, or from 3.0 to 3.5"};
}

PythonVersion version_of(const ElfFile& file, const std::optional<DebugOffsetsHeader>& header) {
  const uint64_t variable = symbol_address(file, "Py_Version");
  if (!header && !variable) return version_by_symbols(file);
  const uint64_t hex = header ? header->version : file.read_value<uint64_t>(variable).value_or(0);
  const auto byte = [&](int index) { return static_cast<int>((hex >> (8 * index)) & 0xff); };
  const PythonVersion version{byte(3), byte(2), byte(1), header && header->free_threaded};
  constexpr int kFinalRelease = 0xf;
  if (const int level = byte(0) >> 4; level != kFinalRelease) {
    const std::string_view name = level == 0xa ? "a" : level == 0xb ? "b" : "rc";
    throw Refusal{fmt::format("Python {}.{}.{}{}{} is a pre-release, whose layout is not fixed", version.major,
                              version.minor, version.patch, name, byte(0) & 15)};
  }
  return version;
}

Layout layout_in(const ElfFile& file, uint64_t runtime) {
  const auto header = runtime ? read_debug_offsets_header(file, runtime) : std::nullopt;
  const PythonVersion version = version_of(file, header);
  std::vector<OffsetTable> series = OffsetTable::of_series(version);
  if (series.empty()) throw Refusal{fmt::format("Python {} is not supported", version.text())};

  std::optional<OffsetTable> table = series.front();
  if (table->has("_Py_DebugOffsets.gc.collecting")) {
    for (OffsetTable& candidate : series) {
      const uint32_t with_jit = candidate["jit sizeof PyInterpreterState"];
      if (with_jit && file.exported_symbol("_PyJit_TryInitializeTracing"))
        candidate.correct("sizeof PyInterpreterState", with_jit);
    }
    table = header ? table_described(file, runtime, series) : std::nullopt;
  } else {
    // Before 3.13 this option puts two more words in front of every object.
    if (symbol_address(file, "_Py_PrintReferences") || symbol_address(file, "_Py_ForgetReference")) {
      throw Refusal{fmt::format("this Python {} was built with Py_TRACE_REFS", version.text())};
    }
    for (const OffsetTable& candidate : series) {
      if (version.patch == PythonVersion::kUnknownPatch || candidate.release().patch <= version.patch)
        table = candidate;
    }
  }
  auto layout = table ? layout_of(version, *table) : std::nullopt;
  if (!layout)
    throw Refusal{fmt::format("this Python {} does not describe its structs as CPython does", version.text())};
  return std::move(*layout);
}

// Before 3.7 the runtime is a set of static variables. All but the list of interpreters need a symbol table.
void find_static_runtime(const ElfFile& file, RuntimeFile& found) {
  found.interpreter_list = variable_returned_by(file, symbol_address(file, "PyInterpreterState_Head")).value_or(0);
  if (!found.interpreter_list) found.interpreter_list = static_address(file, "interp_head");
  if (!found.interpreter_list || !found.variables.current_thread) throw Refusal{"its list of threads was not found"};
  found.collecting = static_address(file, "collecting");
  if (const uint64_t lock = static_address(file, "interpreter_lock")) {
    found.gil = {.offset = lock, .indirect = true};
    found.gil_size = sizeof(sem_t);
    return;
  }
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  for (const std::string_view name : {"gil_cond", "gil_mutex", "switch_cond", "switch_mutex"}) {
    const auto part = file.local_symbol(name);
    if (!part) return;
    start = std::min(start, part->address);
    end = std::max(end, part->address + part->size);
  }
  found.gil = {.offset = start};
  found.gil_size = end - start;
}

}  // namespace

RuntimeVariables RuntimeVariables::of(const ElfFile& file) {
  return {file.section_address(".PyRuntime").value_or(symbol_address(file, "_PyRuntime")),
          symbol_address(file, "PyCode_Type"), symbol_address(file, "_PyThreadState_Current")};
}

RuntimeVariables RuntimeVariables::loaded_at(uint64_t bias) const {
  const auto load = [&](uint64_t address) { return address ? address + bias : 0; };
  return {load(runtime), load(code_type), load(current_thread)};
}

RuntimeFile RuntimeFile::inspect(const ElfFile& file) {
  RuntimeFile found{.variables = RuntimeVariables::of(file)};
  if (!symbol_address(file, "Py_GetVersion") && !file.section_address(".PyRuntime")) return found;
  try {
    if (!found.variables.code_type) throw Refusal{"it embeds Python, but exports no symbols and has been stripped"};
    Layout layout = layout_in(file, found.variables.runtime);
    if (!layout.offsets.has("_PyRuntimeState.interpreters.head")) {
      find_static_runtime(file, found);
    } else if (layout.walker.code_version && !layout.walker.interpreter_id) {
      found.code_counter = static_address(file, "_Py_next_func_version");
    }
    found.layout = std::make_shared<const Layout>(std::move(layout));
  } catch (Refusal& refusal) {
    found.refusal = std::move(refusal.reason);
  }
  return found;
}

interpreter RuntimeFile::locate(uint64_t bias, const RuntimeVariables& copies) const {
  const OffsetTable& table = layout->offsets;
  const RuntimeVariables own = variables.loaded_at(bias);
  const uint64_t runtime = copies.runtime ? copies.runtime : own.runtime;
  const auto loaded = [&](uint64_t address) { return address ? address + bias : 0; };
  const auto in_runtime = [&](std::string_view member, uint64_t otherwise) {
    return table.has(member) ? runtime + table[member] : otherwise;
  };
  const auto in_interpreter = [&](std::string_view member, bool indirect, place otherwise) {
    return table.has(member) ? place{table[member], true, indirect} : otherwise;
  };

  interpreter found{.layout = layout->walker};
  found.interpreter_list = in_runtime("_PyRuntimeState.interpreters.head", loaded(interpreter_list));
  found.current_thread = in_runtime("_PyRuntimeState.gilstate.tstate_current",
                                    copies.current_thread ? copies.current_thread : own.current_thread);
  found.code_type = copies.code_type ? copies.code_type : own.code_type;
  found.gil = in_interpreter("PyInterpreterState.ceval.gil", true,
                             {in_runtime("_PyRuntimeState.ceval.gil", loaded(gil.offset)), false, gil.indirect});
  found.gil_size = gil_size ? gil_size : table["sizeof _gil_runtime_state"];
  found.collecting = in_interpreter("PyInterpreterState.gc.collecting", false,
                                    {in_runtime("_PyRuntimeState.gc.collecting", loaded(collecting))});
  // 3.12 has a member of this name too, but it counts functions.
  found.code_counter = layout->walker.interpreter_id
                           ? in_interpreter("PyInterpreterState.func_state.next_version", false, {})
                           : place{loaded(code_counter)};
  return found;
}

}  // namespace pybpfprof
