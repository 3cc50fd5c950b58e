#include "native/plumbing.h"

#include <absl/strings/str_split.h>
#include <fnmatch.h>

namespace pybpfprof {
namespace {

// Shell patterns. What is not listed is shown, so a function that a new version adds costs one frame and hides nothing.
constexpr const char* kInterpreterPlumbing =
    // Starting programs, modules and threads.
    "Py_Main _Py_UnixMain Py_BytesMain Py_RunMain pymain_main pymain_run_* pymain_start_pyrepl* *PyRun_* pyrun_* "
    "run_mod "
    "run_eval_code_obj run_file RunModule builtin_exec* builtin_eval* exec_statement t_bootstrap thread_run "
    "pythread_wrapper "
    // Running bytecode.
    "*PyEval_Eval* _PyEval_Vector* _PyEval_Frame* _PyEvalFrame* _PyEval_UnpackIterable* _TAIL_CALL_* _PyJIT_Entry "
    "_PyTier2Interpreter py_trampoline_evaluator *PyFrame_New* _PyFrame_Clear* _PyFrame_Push* frame_dealloc "
    "_PyThreadState_P*Frame clear_thread_frame clear_gen_frame initialize_locals "
    // Calling.
    "*[vV]ector[cC]all* *FastCall* *fastcall* *PyObject_Call *PyObject_Call[A-Z_]* *PyObject_*Call "
    "_PyObject_MakeTpCall PyEval_Call* "
    "PyCFunction_Call _PyCFunction_Call* _Py*Call*_StackRef* _Py_Call*_StackRef* cfunction_call* call_function* "
    "call_function_tail callmethod call_method call_maybe call_unbound* call_attribute do_call* ext_do_call "
    "fast_function function_call method_call methoddescr_call instancemethod_call instance_call type_call "
    "object_vacall wrapper_call wrapperdescr_*call wrap_* slot_* _Py_slot_* maybe_call_special_* partial_call* "
    "property_descr_[gs]et context_run "
    // Resuming generators and coroutines.
    "gen_send* gen_iternext _PyGen_Send PyGen_am_send PyIter_Send coro_wrapper_* async_gen_asend_*";

constexpr const char* kExtensionPlumbing =
    "__Pyx_*Call* __Pyx__*Call* __Pyx_CyFunction_* __pyx_FusedFunction_call* __Pyx_Coroutine_Send* "
    "__Pyx_Generator_Next _PyObject_Vectorcall* PyObject_Vectorcall* PyObject_Call[A-Z]*";

bool matches_any(const char* patterns, const std::string& name) {
  for (const auto pattern : absl::StrSplit(patterns, ' ')) {
    if (fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

}  // namespace

bool is_interpreter_plumbing(const std::string& name) { return matches_any(kInterpreterPlumbing, name); }

bool is_extension_plumbing(const std::string& name) { return matches_any(kExtensionPlumbing, name); }

}  // namespace pybpfprof
