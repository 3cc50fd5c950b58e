#include "os/output_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace pybpfprof {
namespace {

class OutputFiles : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  size_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }
  std::string text_of(const std::string& name) const {
    std::ifstream file(path(name));
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string folder_ = testing::TempDir() + "output-XXXXXX";
};

TEST_F(OutputFiles, LeaveNothingUntilCommittedAndCanBeCommittedAgain) {
  const OutputFile file(path("out"));
  EXPECT_EQ(file_count(), 0);
  file.commit(std::string(200'000, 'x'));
  EXPECT_EQ(text_of("out"), std::string(200'000, 'x'));
  file.commit("second");
  EXPECT_EQ(text_of("out"), "second");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(OutputFiles, KeepTheOlderFileAndItsModeAndArePrivateMeanwhile) {
  const OutputFile file(path("out"));
  file.commit("older");
  chmod(path("out").c_str(), 0640);
  const auto fail = [&](std::ostream& out) {
    out << "newer" << std::flush;
    for (const auto& entry : std::filesystem::directory_iterator(path(""))) {
      EXPECT_EQ(static_cast<int>(entry.status().permissions()), entry.path().filename() == "out" ? 0640 : 0600);
    }
    throw Error("failed", "");
  };
  EXPECT_THROW(file.commit(fail), Error);
  EXPECT_EQ(text_of("out"), "older");
  EXPECT_EQ(file_count(), 1);
  file.commit("newer");
  EXPECT_EQ(static_cast<int>(std::filesystem::status(path("out")).permissions()), 0640);
}

TEST_F(OutputFiles, AreCheckedUpFront) {
  std::filesystem::create_symlink("loop", path("loop"));
  for (const char* name : {"missing/out", "", ".", "loop"}) EXPECT_THROW(OutputFile{path(name)}, Error) << name;
}

TEST_F(OutputFiles, FollowOurOwnLinks) {
  std::filesystem::create_symlink("real", path("link"));
  OutputFile(path("link")).commit("text");
  EXPECT_EQ(text_of("real"), "text");
  EXPECT_TRUE(std::filesystem::is_symlink(path("link")));
}

TEST_F(OutputFiles, ReplaceALinkThatAppearsLater) {
  std::ofstream(path("precious")) << "precious";
  const OutputFile file(path("out"));
  std::filesystem::create_symlink("precious", path("out"));
  file.commit("text");
  EXPECT_EQ(text_of("precious"), "precious");
}

TEST_F(OutputFiles, WritePipesInPlace) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const UniqueFd reader(ends[0]);
  const UniqueFd writer(ends[1]);
  OutputFile("/dev/fd/" + std::to_string(writer.get())).commit("x");
  char byte = 0;
  EXPECT_EQ(read(reader.get(), &byte, 1), 1);
  EXPECT_EQ(byte, 'x');
}

}  // namespace
}  // namespace pybpfprof
