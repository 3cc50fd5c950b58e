#include "native/source_index.h"

#include <dwarf.h>

#include <algorithm>

#include "native/symbol_names.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostInlinedFrames = 24;
constexpr size_t kLongestSourcePath = 1024;

const char* text_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
  return number;
}

SourceFrame frame_of(Dwarf_Die* function) {
  SourceFrame frame;
  // Only the mangled name has the namespace and the class.
  const char* linkage_name = text_attribute(function, DW_AT_linkage_name);
  if (linkage_name && is_mangled(linkage_name)) {
    frame.function = demangled(linkage_name);
  } else if (const char* name = text_attribute(function, DW_AT_name)) {
    frame.function = std::string_view(name).substr(0, kLongestName);
  }
  dwarf_decl_line(function, &frame.first_line);
  return frame;
}

std::string source_path(Dwarf_Die* unit, const char* file) {
  if (!file) return {};
  const char* folder = file[0] == '/' ? nullptr : text_attribute(unit, DW_AT_comp_dir);
  return (folder && folder[0] == '/' ? std::string(folder) + '/' + file : file).substr(0, kLongestSourcePath);
}

// Moves `scope` to the block or inlined call in it that holds the address.
bool descend(Dwarf_Die& scope, uint64_t address) {
  Dwarf_Die child;
  for (int status = dwarf_child(&scope, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
      scope = child;
      return true;
    }
  }
  return false;
}

}  // namespace

// Units are indexed here because dwarf_addrdie needs .debug_aranges, which clang does not write.
SourceIndex::SourceIndex(Dwarf* dwarf) {
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       dwarf && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    add_ranges(units_, entry);
  }
  std::ranges::sort(units_, {}, &Range::start);
}

void SourceIndex::add_ranges(Ranges& ranges, Dwarf_Die entry) {
  Dwarf_Addr base, start, end;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    if (start != 0 && start < end) ranges.push_back({start, end, entry});  // Code that the linker dropped is at 0.
  }
}

Dwarf_Die* SourceIndex::find(Ranges& sorted, uint64_t address) {
  const auto after = std::ranges::upper_bound(sorted, address, {}, &Range::start);
  return after != sorted.begin() && address < after[-1].end ? &after[-1].entry : nullptr;
}

SourceIndex::Ranges& SourceIndex::functions_of(Dwarf_Die* unit) {
  const auto [entry, added] = functions_.try_emplace(dwarf_dieoffset(unit));
  if (added) {
    const auto add = [](Dwarf_Die* function, void* ranges) -> int {
      add_ranges(*static_cast<Ranges*>(ranges), *function);
      return DWARF_CB_OK;
    };
    dwarf_getfuncs(unit, add, &entry->second, 0);
    std::ranges::sort(entry->second, {}, &Range::start);
  }
  return entry->second;
}

std::vector<SourceFrame> SourceIndex::frames_at(uint64_t address) {
  Dwarf_Die* unit = find(units_, address);
  if (!unit) return {};
  std::vector<SourceFrame> frames(1);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  if (Dwarf_Die* function = find(functions_of(unit), address)) {
    frames[0] = frame_of(function);
    for (Dwarf_Die scope = *function; descend(scope, address);) {
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      const char* file = dwarf_filesrc(files, number_attribute(&scope, DW_AT_call_file), nullptr, nullptr);
      frames.back().file = source_path(unit, file);
      frames.back().line = static_cast<int32_t>(number_attribute(&scope, DW_AT_call_line));
      if (frames.size() == kMostInlinedFrames) return frames;
      frames.push_back(frame_of(&scope));
    }
  }
  if (Dwarf_Line* line = dwarf_getsrc_die(unit, address)) {
    frames.back().file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frames.back().line);
  }
  return frames;
}

}  // namespace pybpfprof
