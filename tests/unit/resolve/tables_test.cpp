#include <gtest/gtest.h>

#include "base/address_space.h"
#include "resolve/code_table.h"
#include "resolve/process_table.h"

namespace pybpfprof {
namespace {

TEST(AddressSpace, ANewMappingCutsThoseThatItCovers) {
  AddressSpace space;
  space.add({0x1000, 0x5000, 0, 0, 1, "old"});
  const AddressSpace forked = space;
  space.add({0x2000, 0x3000, 0, 0, 2, "new"});

  EXPECT_EQ(space.find(0x1fff)->path, "old");
  EXPECT_EQ(space.find(0x2000)->path, "new");
  EXPECT_EQ(space.find(0x3000)->file_offset, 0x2000);
  EXPECT_EQ(space.find(0x5000), nullptr);
  EXPECT_EQ(forked.find(0x2000)->path, "old");
}

TEST(ProcessTable, ForgetsMappingsThatCannotAllExist) {
  ProcessTable table({}, true);
  table.on(process_event{.header = {.instance = 1}, .pid = 7});
  for (uint64_t page = 1; page < 70'000; ++page) table.on(MappingAdded{7, {page << 12, (page + 1) << 12}});
  const AddressSpace& space = table.find_pid(7)->address_space;
  EXPECT_LE(space.mappings().size(), 65'536);
  EXPECT_NE(space.find(69'999 << 12), nullptr);
}

TEST(CodeStore, EqualCodeIsKeptOnce) {
  CodeStore store;
  const auto first = store.share({"f", "a.py", ""});
  EXPECT_EQ(store.share({"f", "a.py", ""}), first);
  EXPECT_NE(store.share({"f", "b.py", ""}), first);
}

TEST(CodeTable, CodeOutlivesOneNewGenerationAndNotTwo) {
  CodeStore store;
  CodeTable table;
  table.add(0, store.share({"first", "a.py", ""}));
  const auto large = store.share({"large", "a.py", std::string(1 << 20, 'x')});
  uint64_t key = 0;
  while (!table.add(++key, large)) continue;
  EXPECT_EQ(table.find(0)->code.name, "first");
  while (!table.add(++key, large)) continue;
  EXPECT_EQ(table.find(0), nullptr);
}

}  // namespace
}  // namespace pybpfprof
