#pragma once

#include <map>
#include <memory>
#include <vector>

#include "analysis/source_excerpt.h"
#include "os/source_reader.h"
#include "profile/profile.h"

namespace pybpfprof {

// Fills Profile::sources. A file is read with the root and the rights of the process whose sample named it.
class SourceCollector {
 public:
  // How often note() should be called: a process that comes and goes between two calls lends no access.
  static constexpr Duration kInterval = std::chrono::milliseconds(100);

  // Looks at the processes of the samples that are new since the last call. Always takes the same, growing profile.
  void note(const Profile& profile);

  // Whether the last call found something new.
  bool is_busy() const { return busy_; }

  void add_sources(Profile& profile);

 private:
  using AccessKey = std::pair<FileView::Identity, AccessRights>;

  // Indexes of the samples that one access serves.
  struct Samples {
    std::vector<uint32_t> vouched;
    std::vector<uint32_t> late;  // Noted once their privileged process had ended. They may add lines, but not files.
  };
  struct KnownProcess {
    std::optional<AccessKey> access;
    bool is_stale = false;  // Privileged, and not seen since its newest sample.
  };

  void look_at(const Process& process, KnownProcess& known);
  static std::vector<SampledFile> files_of(const Profile& profile, const Samples& samples);

  size_t samples_noted_ = 0;
  bool busy_ = false;
  std::map<FileView::Identity, std::shared_ptr<const FileView>> views_;
  std::map<ProcessId, KnownProcess> processes_;
  std::map<AccessKey, Samples> samples_;
};

}  // namespace pybpfprof
