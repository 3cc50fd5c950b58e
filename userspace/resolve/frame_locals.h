#pragma once

#include "os/page_cache.h"
#include "profile/dump.h"
#include "resolve/tracked_process.h"

namespace pybpfprof {

// What a thread's sample says, kept beyond the ring.
struct KeptSample {
  sample_event head{};
  std::vector<frame_record> frames;  // Innermost first, without boundaries.
};

// The variables of each of the sample's frames, in its order. Empty unless the thread is still blocked where the
// sample found it, and stayed so while they were read.
std::optional<std::vector<std::vector<DumpedVariable>>> read_locals(PageCache& pages, const TrackedProcess& process,
                                                                    const KeptSample& sample);

}  // namespace pybpfprof
