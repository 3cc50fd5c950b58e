#include "elf/elf_file.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "libraries.h"

namespace pybpfprof {
namespace {

class EachHashStyle : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(ElfFile, EachHashStyle, testing::Values("symbols_gnu", "symbols_sysv"));

TEST_P(EachHashStyle, FindsOnlyDefinedExportsWithoutSectionHeaders) {
  const auto file = elf_of_bytes(without_section_headers(library_bytes(GetParam())));
  ASSERT_TRUE(file && file->is_native());
  const auto text = file->exported_symbol("exported_text");
  ASSERT_TRUE(text);
  EXPECT_EQ(text->size, 12);
  char bytes[12];
  ASSERT_TRUE(file->read(text->address, bytes, sizeof bytes));
  EXPECT_STREQ(bytes, "hello world");
  for (const char* name : {"puts", "private_number", "exported_tex", "exported_text2", ""}) {
    EXPECT_FALSE(file->exported_symbol(name)) << name;
  }
  EXPECT_EQ(file->build_id(), "0123456789abcdef");
}

TEST_P(EachHashStyle, CountsDynamicSymbolsWithoutSectionHeaders) {
  const std::string bytes = library_bytes(GetParam());
  EXPECT_EQ(elf_of_bytes(without_section_headers(bytes))->symbol_section(SHT_DYNSYM).value().count,
            elf_of_bytes(bytes)->symbol_section(SHT_DYNSYM).value().count);
}

TEST_P(EachHashStyle, NeverReportsAnotherNameFromACorruptFile) {
  const std::string whole = library_bytes(GetParam());
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 40; ++i) bytes[SELFMAG + random() % 1500] = static_cast<char>(random());
    const auto file = elf_of_bytes(bytes);
    ASSERT_TRUE(file);
    EXPECT_FALSE(file->exported_symbol("not_in_the_file"));
    EXPECT_FALSE(file->local_symbol("not_in_the_file"));
    EXPECT_FALSE(file->section_address(".not_in_the_file"));
  }
}

TEST(ElfFile, FindsLocalSymbolsAndSections) {
  const auto file = elf_of_bytes(library_bytes("symbols_gnu"));
  EXPECT_EQ(file->read_value<int>(file->local_symbol("private_number").value().address), 42);
  EXPECT_EQ(file->read_value<int>(file->local_symbol("renamed_number").value().address), 43);
  EXPECT_EQ(file->read_value<int>(file->section_address(".Special").value()), 44);
  EXPECT_FALSE(file->local_symbol("private"));
  EXPECT_FALSE(file->read_value<int>(file->exported_symbol("exported_zeros").value().address));
}

TEST(ElfFile, LoadBiasAgreesWithTheDynamicLinker) {
  void* library = dlopen(library_path("symbols_gnu").c_str(), RTLD_NOW);
  const auto address = reinterpret_cast<uint64_t>(dlsym(library, "exported_function"));
  Mapping mapping;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; mapping.end <= address && std::getline(maps, line);) {
    sscanf(line.c_str(), "%lx-%lx %*s %lx", &mapping.start, &mapping.end, &mapping.file_offset);
  }
  const auto file = elf_of_bytes(library_bytes("symbols_gnu"));
  EXPECT_EQ(file->load_bias(mapping), address - file->exported_symbol("exported_function").value().address);
  mapping.file_offset = 1 << 30;
  EXPECT_FALSE(file->load_bias(mapping));
  dlclose(library);
}

TEST(ElfFile, RefusesWhatIsNotElf) {
  EXPECT_FALSE(elf_of_bytes(""));
  EXPECT_FALSE(elf_of_bytes(std::string(100, '#')));
  EXPECT_FALSE(ElfFile::open(UniqueFd()));
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const UniqueFd silent_writer(ends[1]);
  EXPECT_FALSE(ElfFile::open(UniqueFd(ends[0])));
}

TEST(ElfFile, AnotherArchitectureHasNoSymbols) {
  std::string bytes = library_bytes("symbols_gnu");
  reinterpret_cast<Elf64_Ehdr*>(bytes.data())->e_machine = EM_RISCV;
  const auto file = elf_of_bytes(bytes);
  EXPECT_FALSE(file->is_native());
  EXPECT_FALSE(file->exported_symbol("exported_text"));
}

TEST(ElfFile, SurvivesTruncationWhileOpen) {
  const auto file = elf_of_bytes(library_bytes("symbols_gnu"));
  ASSERT_TRUE(file->exported_symbol("exported_text"));
  ASSERT_EQ(ftruncate(file->fd(), 0), 0);
  EXPECT_FALSE(file->exported_symbol("exported_text"));
  EXPECT_FALSE(file->local_symbol("private_number"));
}

}  // namespace
}  // namespace pybpfprof
