#pragma once

#include "profile/dump.h"
#include "resolve/task_reader.h"

namespace pybpfprof {

// Reads all tasks into `process`, each below the one that waits for it.
void read_task_tree(TaskReader& reader, DumpedProcess& process, RecordingInfo& info);

}  // namespace pybpfprof
