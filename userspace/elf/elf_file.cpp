#include "elf/elf_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstring>

namespace pybpfprof {
namespace {

#if defined(__x86_64__)
constexpr uint16_t kMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr uint16_t kMachine = EM_AARCH64;
#endif

constexpr uint16_t kMostSegments = 256;  // Each read of an address goes through them.
constexpr uint32_t kLongestBuildId = 64;
constexpr uint64_t kLargestNotes = 1 << 16;
constexpr uint64_t kLargestSectionNames = 1 << 20;

std::string build_id_in(const std::vector<char>& notes, uint64_t alignment) {
  const auto aligned = [&](uint64_t at) { return alignment == 8 ? (at + 7) / 8 * 8 : (at + 3) / 4 * 4; };
  for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    Elf64_Nhdr note;
    memcpy(&note, &notes[at], sizeof note);
    const uint64_t name = at + sizeof note;
    const uint64_t value = aligned(name + note.n_namesz);
    if (value + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && memcmp(&notes[name], "GNU", 4) == 0) {
      if (note.n_descsz > kLongestBuildId) break;
      std::string hex;
      for (uint64_t i = 0; i < note.n_descsz; ++i) hex += fmt::format("{:02x}", static_cast<uint8_t>(notes[value + i]));
      return hex;
    }
    at = aligned(value + note.n_descsz);
  }
  return {};
}

}  // namespace

std::optional<ElfFile> ElfFile::open(UniqueFd fd) {
  struct stat status;
  if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  Elf64_Ehdr header;
  if (pread(fd.get(), &header, sizeof header, 0) != sizeof header) return std::nullopt;
  if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  return ElfFile(std::move(fd), header, status.st_size);
}

bool ElfFile::is_native() const {
  return header_.e_ident[EI_CLASS] == ELFCLASS64 && header_.e_ident[EI_DATA] == ELFDATA2LSB &&
         header_.e_machine == kMachine;
}

bool ElfFile::read_at(uint64_t offset, void* destination, size_t size) const {
  return pread(fd_.get(), destination, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

const std::vector<Elf64_Phdr>& ElfFile::segments() const {
  if (!segments_) {
    const bool usable = is_native() && header_.e_phentsize == sizeof(Elf64_Phdr) && header_.e_phnum <= kMostSegments;
    segments_ = read_array<Elf64_Phdr>(header_.e_phoff, usable ? header_.e_phnum : 0);
  }
  return *segments_;
}

const std::vector<Elf64_Shdr>& ElfFile::sections() const {
  if (!sections_) {
    const bool usable = is_native() && header_.e_shentsize == sizeof(Elf64_Shdr) && header_.e_shoff != 0;
    sections_ = read_array<Elf64_Shdr>(header_.e_shoff, usable ? header_.e_shnum : 0);
  }
  return *sections_;
}

std::string_view ElfFile::name_of(const Elf64_Shdr& section) const {
  if (!section_names_) {
    section_names_.emplace();
    if (header_.e_shstrndx < sections().size()) {
      const Elf64_Shdr& names = sections()[header_.e_shstrndx];
      if (names.sh_size <= kLargestSectionNames) section_names_ = read_array<char>(names.sh_offset, names.sh_size);
    }
  }
  if (section.sh_name >= section_names_->size()) return {};
  const char* name = section_names_->data() + section.sh_name;
  return {name, strnlen(name, std::min<size_t>(section_names_->size() - section.sh_name, 256))};
}

const Elf64_Shdr* ElfFile::section(std::string_view name) const {
  for (const Elf64_Shdr& section : sections()) {
    if (name_of(section) == name) return &section;
  }
  return nullptr;
}

std::optional<uint64_t> ElfFile::section_address(std::string_view name) const {
  const Elf64_Shdr* found = section(name);
  return found ? std::optional(found->sh_addr) : std::nullopt;
}

std::optional<uint64_t> ElfFile::offset_of(uint64_t address, uint64_t size) const {
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_LOAD || address < segment.p_vaddr) continue;
    const uint64_t inside = address - segment.p_vaddr;
    if (inside < segment.p_filesz && size <= segment.p_filesz - inside) return segment.p_offset + inside;
  }
  return std::nullopt;
}

bool ElfFile::read(uint64_t address, void* destination, size_t size) const {
  const auto offset = offset_of(address, size);
  return offset && read_at(*offset, destination, size);
}

std::optional<uint64_t> ElfFile::load_bias(const Mapping& mapping) const {
  // Mappings are whole pages, so one can overlap the ends of its neighbours in the file too. Prefer the segment of
  // code, and of several the one that it has most bytes of.
  const uint64_t mapped_end = mapping.file_offset + (mapping.end - mapping.start);
  const Elf64_Phdr* best = nullptr;
  std::pair<bool, uint64_t> best_rank;
  for (const Elf64_Phdr& segment : segments()) {
    const uint64_t from = std::max(segment.p_offset, mapping.file_offset);
    const uint64_t to = std::min(segment.p_offset + segment.p_filesz, mapped_end);
    if (segment.p_type != PT_LOAD || from >= to) continue;
    const std::pair rank{(segment.p_flags & PF_X) != 0, to - from};
    if (rank > best_rank) best = &segment, best_rank = rank;
  }
  if (!best) return std::nullopt;
  return (mapping.start - mapping.file_offset) - (best->p_vaddr - best->p_offset);
}

std::string ElfFile::build_id() const {
  const auto search = [this](uint64_t offset, uint64_t size, uint64_t alignment) {
    return build_id_in(read_array<char>(offset, std::min(size, kLargestNotes)), alignment);
  };
  // The section comes first: in a separate debug file the segments describe the stripped file.
  if (const Elf64_Shdr* notes = section(".note.gnu.build-id")) {
    return search(notes->sh_offset, notes->sh_size, notes->sh_addralign);
  }
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_NOTE) continue;
    if (auto id = search(segment.p_offset, segment.p_filesz, segment.p_align); !id.empty()) return id;
  }
  return {};
}

}  // namespace pybpfprof
