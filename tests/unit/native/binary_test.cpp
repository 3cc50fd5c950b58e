#include "native/binary.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "os/mapped_file.h"
#include "tests/unit/elf/libraries.h"

namespace pybpfprof {
namespace {

using testing::ElementsAre;

int line_marked(const std::string& mark) {
  std::ifstream source(TESTS_DIR "/targets/native/calls.c");
  int number = 1;
  for (std::string line; std::getline(source, line) && !line.ends_with("// line: " + mark);) ++number;
  return number;
}

ElfSymbol symbol_in(const std::string& build, const char* name) {
  return elf_of_bytes(library_bytes(build))->local_symbol(name).value();
}

// The test's folder is the root of an imagined container.
class BinaryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(root_.data())); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void shell(const std::string& command) const { ASSERT_EQ(system(("cd " + root_ + " && " + command).c_str()), 0); }

  // Leaves the stripped /lib.so, and /lib.debug.
  void split(const std::string& build) const {
    shell(
        fmt::format("objcopy --only-keep-debug --compress-debug-sections {0} lib.debug && "
                    "objcopy --strip-all --add-gnu-debuglink=lib.debug {0} lib.so",
                    library_path(build)));
  }

  Binary& open_library() {
    const UniqueFd root(open(root_.c_str(), O_PATH));
    return binary_.emplace(ElfFile::open(open_file_in(root, "/lib.so")).value(), "/lib.so", root, reader_);
  }

  Binary& open_bytes(const std::string& bytes) {
    return binary_.emplace(elf_of_bytes(bytes).value(), "", UniqueFd(), reader_);
  }

  static std::string name_at(Binary& binary, uint64_t address) {
    return binary.function_of(binary.site_at(address)).name;
  }

  // The frames of the first instruction in `middle` that belongs to the inlined function.
  static std::vector<std::string> inlined_frames(Binary& binary, const std::string& build) {
    const ElfSymbol middle = symbol_in(build, "middle");
    std::vector<std::string> texts;
    for (uint64_t offset = 0; offset < middle.size && texts.size() < 2; ++offset) {
      texts.clear();
      for (const SourceFrame& frame : binary.source_frames(binary.site_at(middle.address + offset))) {
        texts.push_back(fmt::format("{} {}:{}", frame.function, frame.file, frame.line));
      }
    }
    return texts;
  }

  static auto are_the_inlined_frames() {
    const auto text = [](const char* name) {
      return testing::AllOf(testing::StartsWith(name + std::string(" ")),
                            testing::EndsWith(fmt::format("native/calls.c:{}", line_marked(name))));
    };
    return ElementsAre(text("middle"), text("inlined"));
  }

  std::string root_ = testing::TempDir() + "binaryXXXXXX";
  DwarfReader reader_;
  std::optional<Binary> binary_;
};

TEST_F(BinaryTest, HasLinesAndInlinedFramesOnlyFromDwarf) {
  EXPECT_THAT(inlined_frames(open_bytes(library_bytes("calls_dwarf")), "calls_dwarf"), are_the_inlined_frames());
  EXPECT_THAT(inlined_frames(open_bytes(library_bytes("calls_plain")), "calls_plain"), ElementsAre());
}

TEST_F(BinaryTest, Demangles) {
  const uint64_t address = symbol_in("calls_plain", "_ZN6shapes6Circle4areaEd").address;
  EXPECT_EQ(name_at(open_bytes(library_bytes("calls_plain")), address), "shapes::Circle::area");
}

TEST_F(BinaryTest, ANameEndsWithItsSymbol) {
  Binary& binary = open_bytes(library_bytes("calls_plain"));
  const ElfSymbol last = symbol_in("calls_plain", "hostile_rule");
  EXPECT_EQ(name_at(binary, last.address + last.size - 1), "hostile_rule");
  EXPECT_EQ(name_at(binary, last.address + last.size), "");
}

TEST_F(BinaryTest, FindsADebugFileByBuildId) {
  split("calls_dwarf");
  const std::string id = elf_of_bytes(library_bytes("calls_dwarf"))->build_id();
  shell(fmt::format("install -D lib.debug usr/lib/debug/.build-id/{}/{}.debug && rm lib.debug", id.substr(0, 2),
                    id.substr(2)));
  EXPECT_EQ(name_at(open_library(), symbol_in("calls_dwarf", "inner").address), "inner");
  EXPECT_THAT(inlined_frames(*binary_, "calls_dwarf"), are_the_inlined_frames());
}

TEST_F(BinaryTest, FindsADebugFileByLinkOnlyIfItIsTheRightOne) {
  for (const char* build : {"calls_dwarf", "calls_no_build_id"}) {
    split(build);
    const uint64_t inner = symbol_in(build, "inner").address;
    shell("mkdir -p .debug && mv lib.debug .debug/");
    EXPECT_EQ(name_at(open_library(), inner), "inner") << build;
    shell(fmt::format("cp {} .debug/lib.debug", library_path("calls_debug_frame")));
    EXPECT_EQ(name_at(open_library(), inner), "") << build;
  }
}

TEST_F(BinaryTest, ReadsNamesThatDwzMovedToAnotherFile) {
  shell(fmt::format("cp {0} lib.so && cp {0} twin.so && dwz -m shared.debug -M /shared.debug lib.so twin.so",
                    library_path("calls_dwarf")));
  EXPECT_THAT(inlined_frames(open_library(), "calls_dwarf"), are_the_inlined_frames());
}

TEST_F(BinaryTest, OpensNoDebugFileThatTheLibrarysOwnerCannot) {
  split("calls_dwarf");
  const uint64_t address = symbol_in("calls_dwarf", "inner").address;
  shell("chmod 755 . && chown 65534 lib.so && install -D -m 644 lib.debug .debug/lib.debug && rm lib.debug");
  EXPECT_EQ(name_at(open_library(), address), "inner");
  shell("chmod 700 .debug");
  EXPECT_EQ(name_at(open_library(), address), "");
}

TEST_F(BinaryTest, ALinkDoesNotLeadOutOfTheContainer) {
  shell(fmt::format("cp {0} lib.so && cp {0} twin.so && dwz -m shared.debug -M $PWD/shared.debug lib.so twin.so",
                    library_path("calls_dwarf")));
  const UniqueFd root(open(root_.c_str(), O_PATH));
  const ElfFile file = ElfFile::open(open_file_in(root, "/lib.so")).value();
  EXPECT_TRUE(find_debug_files(file, root_ + "/lib.so", open_own_root()).supplement);
  EXPECT_FALSE(find_debug_files(file, "/lib.so", root).supplement);
}

TEST_F(BinaryTest, ReadsMiniDebugInfo) {
  shell(
      fmt::format("objcopy --only-keep-debug {0} mini && xz mini && "
                  "objcopy --strip-all --add-section .gnu_debugdata=mini.xz {0} lib.so",
                  library_path("calls_plain")));
  EXPECT_EQ(name_at(open_library(), symbol_in("calls_plain", "inner").address), "inner");
}

TEST_F(BinaryTest, ARuleThatExhaustsMemoryCostsOnlyThatRule) {
  Binary& binary = open_bytes(library_bytes("calls_plain"));
  EXPECT_EQ(binary.site_at(symbol_in("calls_plain", "hostile_rule").address).rule, nullptr);
  EXPECT_NE(binary.site_at(symbol_in("calls_plain", "inner").address).rule, nullptr);
}

TEST_F(BinaryTest, TruncationUnderLibdwCostsOnlyThatFile) {
  const uint64_t inner = symbol_in("calls_plain", "inner").address, outer = symbol_in("calls_plain", "outer").address;
  Binary other(elf_of_bytes(library_bytes("calls_plain")).value(), "", UniqueFd(), reader_);
  Binary& binary = open_bytes(library_bytes("calls_plain"));
  ASSERT_TRUE(binary.site_at(inner).rule && other.site_at(inner).rule);
  ASSERT_EQ(ftruncate(binary.file().fd(), 0), 0);
  EXPECT_EQ(binary.site_at(outer).rule, nullptr);
  EXPECT_NE(other.site_at(outer).rule, nullptr);
}

TEST_F(BinaryTest, ASymbolThatTakesForEverToDemangleIsLeftAsItIs) {
  // Each template argument names the one before it twice.
  std::string symbol = "_ZN1aI1bIiiE";
  for (const char previous : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    symbol += fmt::format("S0_IS{0}_S{0}_E", previous);
  }
  symbol += "E1fEv";
  DwarfReader impatient(std::chrono::milliseconds(50));
  const auto file = elf_of_bytes(library_bytes("calls_plain"));
  EXPECT_EQ(DwarfReader::File(impatient, file->fd()).demangle(symbol), symbol);
  EXPECT_EQ(DwarfReader::File(impatient, file->fd()).demangle("_ZN1aI1bIiiES0_IS1_S1_EE1fEv"),
            "a<b<int, int>, b<b<int, int>, b<int, int> > >::f");
}

TEST_F(BinaryTest, CorruptAndTruncatedFilesLoseOnlyTheirOwnFrames) {
  const std::string whole = library_bytes("calls_dwarf");
  const uint64_t address = symbol_in("calls_dwarf", "middle").address + 16;
  std::mt19937 random(1);
  int with_rule = 0;
  constexpr int kRounds = 200;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = round % 4 ? whole : whole.substr(0, sizeof(Elf64_Ehdr) + random() % whole.size());
    for (int i = 0; i < 100; ++i) bytes[SELFMAG + random() % (bytes.size() - SELFMAG)] = static_cast<char>(random());
    Binary& binary = open_bytes(bytes);
    CodeSite& site = binary.site_at(address);
    binary.function_of(site);
    binary.source_frames(site);
    with_rule += site.rule != nullptr;
  }
  EXPECT_THAT(with_rule, testing::AllOf(testing::Gt(0), testing::Lt(kRounds)));
  EXPECT_THAT(inlined_frames(open_bytes(whole), "calls_dwarf"), are_the_inlined_frames());
}

}  // namespace
}  // namespace pybpfprof
