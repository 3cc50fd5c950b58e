#include "resolve/runtime_finder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/container.h"
#include "os/mapped_file.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "os/service_name.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostFilesKept = 16384;

ProcessLabels labels_of(int pid) {
  auto [container, pod] = container_of(pid);
  return {std::move(container), std::move(pod), service_name(pid)};
}

// Libraries can be run too, as libc and ld.so can, but only a program has a slot for the debugger.
bool is_program(const ElfFile& file) {
  constexpr uint64_t kMostEntries = 4096;
  const auto dynamic = std::ranges::find(file.segments(), Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == file.segments().end()) return true;
  const uint64_t count = std::min(dynamic->p_filesz / sizeof(Elf64_Dyn), kMostEntries);
  return std::ranges::count(file.read_array<Elf64_Dyn>(dynamic->p_offset, count), DT_DEBUG, &Elf64_Dyn::d_tag) > 0;
}

// As against a mapping that is gone, or has no file.
bool is_forbidden(int pid, const Mapping& mapping) {
  const std::string link = fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
  return mapping.inode && faccessat(AT_FDCWD, link.c_str(), R_OK, AT_EACCESS) != 0 &&
         (errno == EACCES || errno == EPERM);
}

}  // namespace

const RuntimeFinder::Examined* RuntimeFinder::examine(int pid, const Mapping& mapping) {
  UniqueFd fd = mapping.inode ? open_mapped_file(pid, mapping) : UniqueFd();
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return nullptr;
  if (files_.size() >= kMostFilesKept) files_.clear();
  const auto [entry, added] = files_.try_emplace(
      {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec, mapping.file_offset});
  Examined& examined = entry->second;
  if (!added) return &examined;

  const auto file = ElfFile::open(std::move(fd));
  if (const auto bias = file ? file->load_bias(mapping) : std::nullopt) {
    examined = {RuntimeFile::inspect(*file), mapping.start - *bias, is_program(*file)};
  }
  return &examined;
}

std::optional<RuntimeVariables> RuntimeFinder::copies_among(int pid, const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    const Examined* file = examine(pid, mapping);
    if (file && file->is_program) return file->contents.variables.loaded_at(mapping.start - *file->first_address);
  }
  return std::nullopt;
}

// The program is not the first mapping if it was started through ld.so, or with an unlimited stack.
RuntimeVariables RuntimeFinder::copies_for(const InspectionRequest& request, const std::vector<Mapping>& mappings) {
  auto copies = request.executable ? copies_among(request.pid, {*request.executable}) : std::nullopt;
  if (!copies) copies = copies_among(request.pid, mappings);
  if (!copies && request.mappings) {
    copies = copies_among(request.pid, executable_mappings(request.pid).value_or(std::vector<Mapping>()));
  }
  return copies.value_or(RuntimeVariables{});
}

Inspection RuntimeFinder::inspect(const InspectionRequest& request) {
  Inspection result{.instance = request.instance};
  if (!request.mappings) {
    result.mappings = executable_mappings(request.pid);
    if (!result.mappings) {
      if (errno == EACCES || errno == EPERM) result.problem = "no permission to read its memory map";
      return result;
    }
  }
  const std::vector<Mapping>& mappings = request.mappings ? *request.mappings : *result.mappings;
  for (const Mapping& mapping : mappings) {
    const Examined* file = examine(request.pid, mapping);
    if (!file && result.problem.empty() && is_forbidden(request.pid, mapping)) {
      result.problem = fmt::format("no permission to open {}, which may be Python", valid_utf8(mapping.path));
    }
    if (!file || !file->contents.is_python()) continue;
    result.problem = file->contents.refusal;
    if (!file->contents.layout) continue;

    const Examined python = *file;
    const RuntimeVariables copies = python.is_program ? RuntimeVariables{} : copies_for(request, mappings);
    const interpreter addresses = python.contents.locate(mapping.start - *python.first_address, copies);
    // A host can have several versions loaded, and run one. A library that has just been mapped has not run yet.
    const bool is_in_use =
        request.mappings || ProcessMemory(request.pid).read_value<uint64_t>(addresses.interpreter_list) != 0;
    if (is_in_use || !result.runtime) result.runtime = {python.contents.layout, addresses, mapping};
    if (is_in_use) break;
  }
  if (result.runtime) result.labels = labels_of(request.pid);
  return result;
}

}  // namespace pybpfprof
