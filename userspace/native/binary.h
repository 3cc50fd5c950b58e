#pragma once

#include <absl/container/node_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "elf/elf_file.h"
#include "native/debug_files.h"
#include "native/dwarf_reader.h"
#include "native/function_starts.h"
#include "native/symbol_table.h"

namespace pybpfprof {

struct NativeFunction {
  uint64_t address = 0;  // Where it starts. The sampled address itself, if nothing tells.
  std::string name;      // Demangled. Empty outside every symbol.
  bool is_eval_loop = false;
  bool is_plumbing = false;
};

// What is known about one address of a binary.
struct CodeSite {
  uint64_t address = 0;
  const UnwindRule* rule = nullptr;  // Only where it is certain.
  std::vector<UnwindRule> guesses;   // Otherwise. One counts only if it leads to a true return address.
  const NativeFunction* function = nullptr;
  std::optional<bool> is_call;  // Looked at only when a guess leads here.
};

// One executable or library, shared by the processes that map it. Each table is read when it is first needed.
// Addresses are link-time addresses. References last as long as the binary.
class Binary {
 public:
  // `path` and `root` are where to look for its debug files.
  Binary(ElfFile file, const std::string& path, const UniqueFd& root, DwarfReader& reader);
  Binary(const Binary&) = delete;

  // For a caller's frame, pass the byte before the return address: a call can be a function's last instruction.
  CodeSite& site_at(uint64_t address) {
    const auto known = sites_.find(address);
    return known != sites_.end() ? known->second : add_site(address);
  }

  const NativeFunction& function_of(CodeSite& site) {
    return site.function ? *site.function : *(site.function = &find_function(site));
  }

  // The site's function, then those inlined into it, outermost first. Empty without DWARF. Not cached.
  std::vector<SourceFrame> source_frames(const CodeSite& site);

  const ElfFile& file() const { return file_; }
  const std::string& build_id() const { return build_id_; }
  bool is_interpreter() const { return is_interpreter_; }
  bool is_c_library() const { return is_c_library_; }

 private:
  struct KnownRule {
    uint64_t start;
    UnwindRule rule;
  };

  CodeSite& add_site(uint64_t address);
  const UnwindRule* rule_from_dwarf(uint64_t address);
  const UnwindRule* rule_from_code(uint64_t address);
  const Elf64_Shdr* plt_at(uint64_t address) const;

  std::optional<SymbolTable::Function> find_symbol(uint64_t address, std::optional<uint64_t> known_start);
  const NativeFunction& find_function(const CodeSite& site);
  bool is_split_from_eval_loop(uint64_t function);

  const ElfFile& dwarf_file() const { return debug_files_.separate ? *debug_files_.separate : file_; }

  ElfFile file_;
  std::string build_id_;
  DebugFiles debug_files_;
  std::optional<ElfFile> mini_debug_info_;
  DwarfReader::File loaded_part_;
  DwarfReader::File debug_part_;
  FunctionStarts function_starts_;
  const char* eval_loop_name_;
  std::optional<ElfSymbol> eval_loop_;
  bool is_interpreter_;
  bool is_c_library_;

  std::vector<SymbolTable> symbol_tables_;
  std::optional<std::vector<uint64_t>> eval_loop_jumps_;
  std::map<uint64_t, KnownRule> rules_by_end_;
  std::map<uint64_t, UnwindRule> rules_from_code_;
  absl::node_hash_map<uint64_t, NativeFunction> functions_;
  absl::node_hash_map<uint64_t, CodeSite> sites_;
};

}  // namespace pybpfprof
