#include "os/mapped_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

namespace pybpfprof {
namespace {

class MappedFile : public testing::Test {
 protected:
  static constexpr int kNoSuchPid = 0;

  void SetUp() override {
    ASSERT_TRUE(mkdtemp(folder_.data()));
    mapping_.path = folder_ + "/library";
    std::ofstream(mapping_.path) << "old";
    const UniqueFd file(open(mapping_.path.c_str(), O_RDONLY));
    struct stat status;
    ASSERT_EQ(fstat(file.get(), &status), 0);
    memory_ = mmap(nullptr, getpagesize(), PROT_READ, MAP_PRIVATE, file.get(), 0);
    mapping_.start = reinterpret_cast<uint64_t>(memory_);
    mapping_.end = mapping_.start + getpagesize();
    mapping_.device = status.st_dev;
    mapping_.inode = status.st_ino;
  }

  void TearDown() override {
    munmap(memory_, getpagesize());
    std::filesystem::remove_all(folder_);
  }

  void replace_file() const {
    std::filesystem::remove(mapping_.path);
    std::ofstream(mapping_.path) << "new";
  }

  static std::string text_of(const UniqueFd& file) {
    char text[4] = {};
    return read(file.get(), text, 3) == 3 ? text : "unreadable";
  }

  std::string folder_ = testing::TempDir() + "mappedXXXXXX";
  Mapping mapping_;
  void* memory_ = nullptr;
};

TEST_F(MappedFile, AReplacedFileIsStillTheOldOne) {
  replace_file();
  EXPECT_EQ(text_of(open_mapped_file(getpid(), mapping_)), "old");
}

TEST_F(MappedFile, IsFoundByPathOnceTheRangeOrTheProcessIsGone) {
  mapping_.end += getpagesize();
  EXPECT_EQ(text_of(open_mapped_file(getpid(), mapping_)), "old");
  EXPECT_EQ(text_of(open_mapped_file(kNoSuchPid, mapping_)), "old");
}

TEST_F(MappedFile, AnotherFileAtThePathIsRefused) {
  replace_file();
  EXPECT_FALSE(open_mapped_file(kNoSuchPid, mapping_));
}

TEST_F(MappedFile, LinksStayInsideTheRoot) {
  const UniqueFd root(open(folder_.c_str(), O_PATH));
  std::filesystem::create_symlink("/library", folder_ + "/inside");
  std::filesystem::create_symlink(mapping_.path, folder_ + "/outside");
  EXPECT_EQ(text_of(open_file_in(root, "/inside")), "old");
  EXPECT_EQ(text_of(open_file_in(root, "../../library")), "old");
  EXPECT_FALSE(open_file_in(root, "/outside"));
}

TEST_F(MappedFile, OnlyRegularFilesAreOpened) {
  ASSERT_EQ(mkfifo((folder_ + "/pipe").c_str(), 0600), 0);
  for (const std::string& path : {folder_ + "/pipe", folder_, std::string("/dev/null"), std::string("/proc/version")}) {
    EXPECT_FALSE(open_file_in(open_own_root(), path)) << path;
  }
}

}  // namespace
}  // namespace pybpfprof
