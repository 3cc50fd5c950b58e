#pragma once

#include <cstdio>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace pybpfprof {

inline std::string output_of(const std::string& command) {
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "r"), pclose);
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe.get())) != EOF;) output.push_back(static_cast<char>(byte));
  return output;
}

struct TestPython {
  std::string version;
  std::string path;

  friend std::ostream& operator<<(std::ostream& out, const TestPython& python) { return out << python.version; }
};

// Every supported version. If one is missing there are none, and GoogleTest fails a suite that has no parameters.
inline std::vector<TestPython> test_pythons() {
  std::istringstream lines(output_of("python3 '" TESTS_DIR "/../tools/interpreters.py' --list"));
  std::vector<TestPython> pythons;
  for (TestPython python; lines >> python.version && std::getline(lines >> std::ws, python.path);) {
    pythons.push_back(python);
  }
  return pythons;
}

}  // namespace pybpfprof
