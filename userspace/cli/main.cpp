#include "cli/run.h"

int main(int argc, char** argv) { return pybpfprof::run_command_line({argv + 1, argv + argc}); }
