#include "native/binary.h"

#include "native/machine_code.h"
#include "native/plumbing.h"
#include "native/symbol_names.h"

namespace pybpfprof {
namespace {

constexpr uint64_t kLongestEntryCode = 80;

const char* eval_loop_name_in(const ElfFile& file) {
  const char* current = "_PyEval_EvalFrameDefault";
  const char* in_python_2 = "PyEval_EvalFrameEx";  // Later a wrapper around the other.
  return !file.exported_symbol(current) && file.exported_symbol(in_python_2) ? in_python_2 : current;
}

}  // namespace

Binary::Binary(ElfFile file, const std::string& path, const UniqueFd& root, DwarfReader& reader)
    : file_(std::move(file)),
      build_id_(file_.build_id()),
      debug_files_(find_debug_files(file_, path, root)),
      loaded_part_(reader, file_.fd()),
      debug_part_(reader, dwarf_file().fd(), debug_files_.supplement ? debug_files_.supplement->fd() : -1),
      function_starts_(file_),
      eval_loop_name_(eval_loop_name_in(file_)),
      eval_loop_(file_.exported_symbol(eval_loop_name_)),
      is_interpreter_(eval_loop_ || file_.section(".PyRuntime")),
      is_c_library_(file_.exported_symbol("__libc_start_main") || file_.exported_symbol("pthread_join")) {}

CodeSite& Binary::add_site(uint64_t address) {
  CodeSite site{address, rule_from_dwarf(address)};
  if (!site.rule) site.rule = rule_from_code(address);
  if (!site.rule) {
    if (const Elf64_Shdr* plt = plt_at(address)) {
      site.guesses = rules_in_plt(file_, plt->sh_addr, address);
    } else if (const auto symbol = find_symbol(address, std::nullopt)) {
      site.guesses = rules_from_prologue(file_, symbol->address, address);
    }
  }
  return sites_[address] = std::move(site);
}

const UnwindRule* Binary::rule_from_dwarf(uint64_t address) {
  const auto known = rules_by_end_.upper_bound(address);
  if (known != rules_by_end_.end() && known->second.start <= address) return &known->second.rule;
  auto range = loaded_part_.eh_frame_rule(address);
  if (!range && dwarf_file().section(".debug_frame")) range = debug_part_.debug_frame_rule(address);
  if (!range) return nullptr;
  KnownRule& rule = rules_by_end_.try_emplace(range->end, KnownRule{address, std::move(range->rule)}).first->second;
  rule.start = address;
  return &rule.rule;
}

const UnwindRule* Binary::rule_from_code(uint64_t address) {
  auto rule = signal_return_rule(file_, address + 1);
  if (!rule) rule = signal_return_rule(file_, address);
  // The dynamic linker's first instructions, and musl's.
  const uint64_t entry = file_.header().e_entry;
  const bool starts_programs = file_.header().e_type == ET_EXEC || file_.exported_symbol("__tls_get_addr") ||
                               std::ranges::count(file_.segments(), Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type);
  if (!rule && starts_programs && entry != 0 && address - entry < kLongestEntryCode) rule = UnwindRule{.is_root = true};
  return rule ? &(rules_from_code_[address] = std::move(*rule)) : nullptr;
}

const Elf64_Shdr* Binary::plt_at(uint64_t address) const {
  const auto found = std::ranges::find_if(file_.sections(), [&](const Elf64_Shdr& section) {
    return address - section.sh_addr < section.sh_size && file_.name_of(section).starts_with(".plt");
  });
  return found != file_.sections().end() ? &*found : nullptr;
}

std::optional<SymbolTable::Function> Binary::find_symbol(uint64_t address, std::optional<uint64_t> known_start) {
  if (symbol_tables_.empty()) {
    // Exported names come first: "clock_nanosleep" is better known than any of its private aliases.
    symbol_tables_.emplace_back(file_, SHT_DYNSYM);
    if (file_.symbol_section(SHT_SYMTAB)) {
      symbol_tables_.emplace_back(file_, SHT_SYMTAB);
    } else if (dwarf_file().symbol_section(SHT_SYMTAB)) {
      symbol_tables_.emplace_back(dwarf_file(), SHT_SYMTAB);
    } else {
      mini_debug_info_ = unpack_mini_debug_info(file_);
      if (mini_debug_info_) symbol_tables_.emplace_back(*mini_debug_info_, SHT_SYMTAB);
    }
  }
  for (const SymbolTable& table : symbol_tables_) {
    if (auto symbol = table.find(address, known_start)) return symbol;
  }
  return std::nullopt;
}

const NativeFunction& Binary::find_function(const CodeSite& site) {
  const bool has_dwarf_rule = site.rule && !rules_from_code_.contains(site.address);
  const auto known_start = has_dwarf_rule ? function_starts_.at_or_before(site.address) : std::nullopt;
  const auto symbol = find_symbol(site.address, known_start);
  const uint64_t start = symbol ? symbol->address : known_start.value_or(site.address);
  // Unnamed code has a key of its own, since it can share its unwind information with a named function before it.
  const auto [entry, added] = functions_.try_emplace(symbol ? start : ~start, NativeFunction{start});
  NativeFunction& function = entry->second;
  if (!added) return function;

  if (symbol) {
    function.name = loaded_part_.demangle(std::string(function_of_symbol(symbol->symbol)));
  } else if (site.rule && site.rule->is_signal_frame) {
    function.name = "[signal handler]";
  } else if (plt_at(site.address)) {
    function.name = "[plt]";
  }
  function.is_eval_loop = symbol ? function.name == eval_loop_name_ : known_start && is_split_from_eval_loop(start);
  function.is_plumbing =
      (is_interpreter_ && (!symbol || is_interpreter_plumbing(function.name))) || is_extension_plumbing(function.name);
  return function;
}

// A ".cold" part that has lost its name: it starts inside a frame that is already set up, and the loop jumps into it.
bool Binary::is_split_from_eval_loop(uint64_t function) {
  if (!eval_loop_) return false;
  const UnwindRule* rule = rule_from_dwarf(function);
  if (!rule || rule->saved.size() <= rule_at_entry().saved.size()) return false;
  if (!eval_loop_jumps_) eval_loop_jumps_ = far_jump_targets(file_, eval_loop_->address, eval_loop_->size);
  const auto target = std::ranges::lower_bound(*eval_loop_jumps_, function);
  return target != eval_loop_jumps_->end() && function_starts_.at_or_before(*target) == function;
}

std::vector<SourceFrame> Binary::source_frames(const CodeSite& site) {
  if (!dwarf_file().section(".debug_info") && !dwarf_file().section(".zdebug_info")) return {};
  return debug_part_.source_frames(site.address);
}

}  // namespace pybpfprof
