#include <nss.h>

#include "cli/run.h"

int main(int argc, char** argv) {
#ifdef PYBPFPROF_STATIC
  // Only these are built in. Any other source in nsswitch.conf would load the host's C library beside ours.
  for (const char* database : {"passwd", "group", "initgroups"}) __nss_configure_lookup(database, "files");
  __nss_configure_lookup("hosts", "files dns");
#endif
  return pybpfprof::run_command_line({argv + 1, argv + argc});
}
