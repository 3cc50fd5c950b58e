#include "native/debug_files.h"

#include <absl/strings/escaping.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <future>
#include <memory>
#include <vector>

#include "os/access_rights.h"
#include "os/mapped_file.h"

namespace pybpfprof {
namespace {

constexpr uint64_t kLargestLink = 4096;
constexpr uint64_t kLargestChecksummedFile = uint64_t{512} << 20;
constexpr uint64_t kLargestMiniDebugInfo = uint64_t{64} << 20;
const std::string kDebugFolder = "/usr/lib/debug";

std::string contents_of(const ElfFile& file, std::string_view name, uint64_t most) {
  const Elf64_Shdr* section = file.section(name);
  if (!section || section->sh_type == SHT_NOBITS || section->sh_size > most) return {};
  const auto bytes = file.read_array<char>(section->sh_offset, section->sh_size);
  return {bytes.begin(), bytes.end()};
}

std::optional<uint32_t> checksum_of(const ElfFile& file) {
  if (file.size() > kLargestChecksummedFile) return std::nullopt;
  constexpr uint64_t kStep = 1 << 20;
  uLong checksum = 0;
  for (uint64_t at = 0; at < file.size(); at += kStep) {
    const auto bytes = file.read_array<Bytef>(at, std::min(kStep, file.size() - at));
    checksum = crc32(checksum, bytes.data(), bytes.size());
  }
  return checksum;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool is_in_debug_folder(const std::filesystem::path& path) {
  return path.lexically_normal().string().starts_with(kDebugFolder + "/");
}

struct WantedFile {
  std::string build_id;
  std::optional<uint32_t> checksum;
  std::vector<std::string> paths;

  explicit WantedFile(std::string id) : build_id(std::move(id)) {
    if (build_id.size() <= 2) return;
    paths.push_back(kDebugFolder + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) + ".debug");
  }

  bool is(const ElfFile& candidate) const {
    if (!build_id.empty()) return candidate.build_id() == build_id;
    return checksum && checksum_of(candidate) == checksum;
  }

  // Sets `found_at` when it finds the file.
  std::optional<ElfFile> find(const UniqueFd& root, std::string& found_at) const {
    const UniqueFd own_root = open_own_root();
    for (const UniqueFd* top : {&root, &own_root}) {
      for (const std::string& path : paths) {
        // The rest of our root may be out of the target's reach.
        if (root && top == &own_root && !is_in_debug_folder(path)) continue;
        auto candidate = ElfFile::open(open_file_in(*top, path));
        // A link can name the stripped file itself, which has the same build id.
        if (!candidate || !(candidate->section(".debug_str") || candidate->symbol_section(SHT_SYMTAB))) continue;
        if (!is(*candidate)) continue;
        found_at = path;
        return candidate;
      }
    }
    return std::nullopt;
  }
};

WantedFile separate_file_of(const ElfFile& file, const std::string& path) {
  WantedFile wanted(file.build_id());
  const std::string link = contents_of(file, ".gnu_debuglink", kLargestLink);  // A name, padding and a checksum.
  const std::string name = link.substr(0, link.find('\0'));
  if (name.empty() || name.find('/') != std::string::npos || link.size() <= name.size() + 4) return wanted;
  memcpy(&wanted.checksum.emplace(), &link[link.size() - 4], 4);
  for (const std::string& folder : {folder_of(path), folder_of(path) + ".debug/", kDebugFolder + folder_of(path)}) {
    wanted.paths.push_back(folder + name);
  }
  return wanted;
}

WantedFile supplement_of(const ElfFile& file, const std::string& path) {
  const std::string link = contents_of(file, ".gnu_debugaltlink", kLargestLink);  // A path and a build id.
  const size_t end = link.find('\0');
  if (end == std::string::npos) return WantedFile("");
  WantedFile wanted(absl::BytesToHexString(link.substr(end + 1)));
  wanted.paths.push_back((link[0] == '/' ? "" : folder_of(path)) + link.substr(0, end));
  return wanted;
}

DebugFiles search_debug_files(const ElfFile& file, const std::string& path, const UniqueFd& root) {
  DebugFiles found;
  std::string dwarf_path = path;
  if (!file.section(".debug_info")) found.separate = separate_file_of(file, path).find(root, dwarf_path);
  found.supplement = supplement_of(found.separate ? *found.separate : file, dwarf_path).find(root, dwarf_path);
  return found;
}

}  // namespace

// The file's owner chose its links, so they are followed with that user's rights. Where we cannot take those, and are
// not root, our own without capabilities will do.
DebugFiles find_debug_files(const ElfFile& file, const std::string& path, const UniqueFd& root) {
  struct stat status {};
  if (fstat(file.fd(), &status) != 0) return {};
  if (status.st_uid == 0) return search_debug_files(file, path, root);
  const auto search_as_owner = [&] {
    const bool may_search = assume({status.st_uid, status.st_gid}) || geteuid() != 0;
    return may_search ? search_debug_files(file, path, root) : DebugFiles();
  };
  return std::async(std::launch::async, search_as_owner).get();
}

std::optional<ElfFile> unpack_mini_debug_info(const ElfFile& file) {
  const std::string packed = contents_of(file, ".gnu_debugdata", kLargestMiniDebugInfo);
  if (packed.empty()) return std::nullopt;
  const auto room = std::make_unique_for_overwrite<char[]>(kLargestMiniDebugInfo);  // Untouched pages cost nothing.
  uint64_t most_memory = 2 * kLargestMiniDebugInfo;
  size_t consumed = 0, size = 0;
  const lzma_ret status =
      lzma_stream_buffer_decode(&most_memory, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()), &consumed,
                                packed.size(), reinterpret_cast<uint8_t*>(room.get()), &size, kLargestMiniDebugInfo);
  return status == LZMA_OK ? elf_file_of({room.get(), size}) : std::nullopt;
}

std::optional<ElfFile> elf_file_of(std::string_view bytes) {
  UniqueFd fd(memfd_create("elf", MFD_CLOEXEC));
  if (write(fd.get(), bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size())) return std::nullopt;
  return ElfFile::open(std::move(fd));
}

}  // namespace pybpfprof
