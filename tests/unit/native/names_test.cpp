#include <gtest/gtest.h>

#include <sstream>

#include "native/kernel_symbols.h"
#include "native/plumbing.h"
#include "native/symbol_names.h"

namespace pybpfprof {
namespace {

TEST(SymbolNames, PartsAndVersionsHaveTheirFunctionsName) {
  for (const char* symbol : {"f", "f.cold", "f.part.0.cold", "f.isra.0", "f.lto_priv.3", "f.llvm.123", "f@@V_1"}) {
    EXPECT_EQ(function_of_symbol(symbol), "f") << symbol;
  }
  EXPECT_EQ(function_of_symbol("f._omp_fn.0"), "f._omp_fn.0");
}

TEST(SymbolNames, DemanglesCppAndBothRustSchemes) {
  EXPECT_EQ(demangled("_ZN2at6native3addIfEEvRKT_"), "at::native::add<float>");
  EXPECT_EQ(demangled("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(demangled("_RNvNtCs1234_7mycrate6parser5parse"), "mycrate::parser::parse");
  EXPECT_EQ(demangled("_Zebra"), "_Zebra");
}

TEST(SymbolNames, ReadsCythonNames) {
  for (const auto& [symbol, expected] : {
           std::pair{"__pyx_pw_6pandas_5_libs_3lib_43map_infer", "pandas._libs.lib.map_infer"},
           {"__pyx_pw_3mod_3map_infer", "mod.map_infer"},
           {"__pyx_pf_3mod_4calc_total", "mod.calc_total"},
           {"__pyx_pf_4calc_total", "calc.total"},
           {"__pyx_pf_3mod_4Tree___init__", "mod.Tree.__init__"},
           {"__pyx_f_3mod_4Tree_insert", "mod.Tree.insert"},
           {"__pyx_fuse_1_0__pyx_f_3mod_take", "mod.take"},
           {"__pyx_gb_3mod_5items_2generator", "mod.items.generator"},
           {"__pyx_pymod_exec_lib", "lib.<module>"},
           {"__pyx_f_99999999999999999999999x", "__pyx_f_99999999999999999999999x"},
           {"__pyx_pw_", "__pyx_pw_"},
           {"deflate", "deflate"},
       }) {
    EXPECT_EQ(readable_name(symbol).text, expected);
  }
}

TEST(Plumbing, IsWhatPassesCallsOnAndNotWhatDoesWork) {
  for (const char* name : {"_PyEval_EvalFrameDefault", "_TAIL_CALL_BINARY_OP", "PyObject_Vectorcall", "slot_tp_call"}) {
    EXPECT_TRUE(is_interpreter_plumbing(name)) << name;
  }
  for (const char* name : {"builtin_sorted", "gc_collect_main", "_PyObject_Malloc", "PyObject_Calloc", "take_gil"}) {
    EXPECT_FALSE(is_interpreter_plumbing(name) || is_extension_plumbing(name)) << name;
  }
}

TEST(KernelSymbols, NamesOnlyWhatIsInAFunction) {
  std::istringstream list(
      "ffffffff81000100 t second.isra.0\nffffffff81000000 T first\nffffffff81000200 D data\n"
      "ffffffffc0000000 t in_module\t[module]\n\nnonsense\n");
  const KernelSymbols symbols(list);
  EXPECT_EQ(symbols.name_at(0xffffffff80ffffff), "");
  EXPECT_EQ(symbols.name_at(0xffffffff810000ff), "first");
  EXPECT_EQ(symbols.name_at(0xffffffff81000100), "second");
  EXPECT_EQ(symbols.name_at(0xffffffff81000210), "");
  EXPECT_EQ(symbols.name_at(0xffffffffc0000010), "in_module");
  EXPECT_EQ(symbols.name_at(0xffffffffc1000000), "");
  EXPECT_FALSE(symbols.is_hidden());
}

TEST(KernelSymbols, AreHiddenWhenAllAddressesAreZero) {
  std::istringstream list("0000000000000000 T first\n0000000000000000 T second\n");
  EXPECT_TRUE(KernelSymbols(list).is_hidden());
}

}  // namespace
}  // namespace pybpfprof
