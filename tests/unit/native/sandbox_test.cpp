#include "native/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>

namespace pybpfprof {
namespace {

TEST(Sandbox, ReadsWhatItIsHandedAndOpensNothing) {
  Sandbox sandbox([](std::string_view path, UniqueFd handed) -> std::string {
    const UniqueFd opened(open(std::string(path).c_str(), O_RDONLY));
    char magic[4] = {};
    return pread(handed ? handed.get() : opened.get(), magic, 3, 1) == 3 ? magic : "refused";
  });
  const UniqueFd file(open("/bin/sh", O_RDONLY));
  EXPECT_EQ(sandbox.ask("/bin/sh", file.get()), "ELF");
  EXPECT_EQ(sandbox.ask("/bin/sh"), "refused");
}

TEST(Sandbox, InheritsNoDescriptor) {
  const UniqueFd file(open("/bin/sh", O_RDONLY));
  Sandbox sandbox([&](std::string_view, UniqueFd) {
    char byte;
    return pread(file.get(), &byte, 1, 0) == 1 ? "open" : "closed";
  });
  EXPECT_EQ(sandbox.ask("?"), "closed");
}

TEST(Sandbox, ACrashIsNoAnswer) {
  Sandbox sandbox([](std::string_view, UniqueFd) -> std::string { __builtin_trap(); });
  EXPECT_EQ(sandbox.ask("?"), std::nullopt);
  EXPECT_EQ(sandbox.ask("?"), std::nullopt);
}

}  // namespace
}  // namespace pybpfprof
