#include "resolve/runtime_finder.h"

#include <sys/stat.h>

#include <cstring>

#include "os/container.h"
#include "os/mapped_file.h"
#include "os/proc.h"
#include "os/service_name.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostFilesKept = 16384;

ProcessLabels labels_of(int pid) {
  auto [container, pod] = container_of(pid);
  return {std::move(container), std::move(pod), service_name(pid)};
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
    examined = {RuntimeFile::inspect(*file), mapping.start - *bias};
  }
  return &examined;
}

RuntimeVariables RuntimeFinder::copies_in(int pid, const Mapping& executable) {
  const Examined* file = examine(pid, executable);
  if (!file || !file->first_address) return {};
  return file->contents.variables.loaded_at(executable.start - *file->first_address);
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
    if (!file || !file->contents.is_python()) continue;
    result.problem = file->contents.refusal;
    if (!file->contents.layout) continue;

    const Examined python = *file;
    const RuntimeVariables copies = copies_in(request.pid, request.executable.value_or(mappings.front()));
    result.runtime = {python.contents.layout, python.contents.locate(mapping.start - *python.first_address, copies),
                      mapping};
    result.labels = labels_of(request.pid);
    break;
  }
  return result;
}

}  // namespace pybpfprof
