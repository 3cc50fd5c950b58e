#include "os/checked_memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

namespace pybpfprof {
namespace {

class CheckedMemoryTest : public testing::Test {
 protected:
  CheckedMemoryTest() {
    pages.set_process(getpid());
    std::iota(words.begin(), words.end(), 0);
  }

  uint64_t address_of(size_t index) const { return reinterpret_cast<uint64_t>(&words[index]); }

  std::vector<uint64_t> words = std::vector<uint64_t>(1 << 19);  // More than the cache holds.
  PageCache pages;
  CheckedMemory checked{pages};
};

TEST_F(CheckedMemoryTest, TheCacheReadsAcrossPagesAndKeepsThemUntilItForgets) {
  for (size_t i = 0; i + 100 < words.size(); i += 77) {
    const auto run = pages.read_value<std::array<uint64_t, 100>>(address_of(i));
    ASSERT_TRUE(run && run->front() == i && run->back() == i + 99) << i;
  }
  EXPECT_EQ(pages.read_value<uint64_t>(address_of(5)), 5);
  words[5] = 50;
  EXPECT_EQ(pages.read_value<uint64_t>(address_of(5)), 5);
  pages.forget();
  EXPECT_EQ(pages.read_value<uint64_t>(address_of(5)), 50);
}

TEST_F(CheckedMemoryTest, AReadThatLeavesTheMappingFails) {
  const size_t page = getpagesize();
  auto* start = static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + page, page, PROT_NONE);
  const auto end = reinterpret_cast<uint64_t>(start + page);
  EXPECT_TRUE(pages.read_value<uint64_t>(end - 8));
  EXPECT_FALSE(pages.read_value<uint64_t>(end - 4));
  EXPECT_FALSE(pages.read_value<uint64_t>(0));
  EXPECT_FALSE(pages.read_value<uint64_t>(UINT64_MAX - 3));
  munmap(start, 2 * page);
}

TEST_F(CheckedMemoryTest, AChangeToAnyWordThatWasReadBringsAnotherAttempt) {
  for (const size_t changed : {size_t{0}, size_t{1500 * 100}, size_t{2999 * 100}}) {
    int attempts = 0;
    const auto seen = checked.read_consistently([&] {
      for (size_t i = 0; i < 3000; ++i) checked.read_value<uint64_t>(address_of(i * 100));  // More than IOV_MAX.
      const auto value = checked.read_value<uint64_t>(address_of(changed));
      if (++attempts == 1) words[changed] = 7;
      return *value;
    });
    EXPECT_EQ(seen, 7);
    EXPECT_EQ(attempts, 2);
  }
}

TEST_F(CheckedMemoryTest, OnlyTheBytesThatWereReadCount) {
  const auto read_around = [&](size_t changing) {
    return checked.read_consistently([&] {
      const uint64_t sum = *checked.read_value<uint64_t>(address_of(1)) + *checked.read_value<uint64_t>(address_of(3));
      ++words[changing];
      return sum;
    });
  };
  EXPECT_EQ(read_around(2), 4);
  EXPECT_EQ(read_around(3), std::nullopt);
}

}  // namespace
}  // namespace pybpfprof
