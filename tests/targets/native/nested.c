// An extension that calls back into Python through frames that the tests know. One source for every version.

#include <Python.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static volatile unsigned long counter;

OWN_FRAME static void count_up(long rounds) {
  for (long i = 0; i < rounds; ++i) ++counter;
}

OWN_FRAME static PyObject* call_back(PyObject* function) {
  PyObject* result = PyObject_CallObject(function, NULL);
  NO_TAIL_CALL;
  return result;
}

static PyObject* nested_call(PyObject* module, PyObject* function) {
  PyObject* result = call_back(function);
  NO_TAIL_CALL;
  return result;
}

static PyObject* nested_spin(PyObject* module, PyObject* unused) {
  count_up(1000000);
  Py_RETURN_NONE;
}

static PyObject* nested_spin_briefly(PyObject* module, PyObject* unused) {
  count_up(10000);
  Py_RETURN_NONE;
}

OWN_FRAME static void wait_for_input(void) {
  char byte;
  counter += read(STDIN_FILENO, &byte, 1);
}

static PyObject* nested_block(PyObject* module, PyObject* unused) {
  PyThreadState* state = PyEval_SaveThread();
  wait_for_input();
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

// The array's pages are never touched, so the kernel cannot read them.
#define CALL_UNDER_ARRAY(name, size)                            \
  static PyObject* name(PyObject* module, PyObject* function) { \
    char array[size];                                           \
    __asm__ volatile("" : : "r"(array) : "memory");             \
    PyObject* result = call_back(function);                     \
    NO_TAIL_CALL;                                               \
    return result;                                              \
  }
CALL_UNDER_ARRAY(nested_call_under_40k, 40 << 10)
CALL_UNDER_ARRAY(nested_call_under_500k, 500 << 10)

static void* pool_worker(void* unused) {
  for (int i = 0; i < 100; ++i) count_up(1000000);
  return NULL;
}

static PyObject* nested_run_thread(PyObject* module, PyObject* unused) {
  pthread_t thread;
  pthread_create(&thread, NULL, pool_worker, NULL);
  pthread_join(thread, NULL);
  Py_RETURN_NONE;
}

static void on_signal(int number) {
  count_up(1000000);
  NO_TAIL_CALL;
}

static PyObject* nested_spin_in_handler(PyObject* module, PyObject* unused) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  Py_RETURN_NONE;
}

// Overwrites its own return address while it works.
OWN_FRAME static void count_with_broken_stack(void) {
  void* volatile* slot = (void**)__builtin_frame_address(0) + 1;
  void* saved = *slot;
  *slot = (void*)0x1234;
  count_up(1000000);
  *slot = saved;
}

static PyObject* nested_spin_broken(PyObject* module, PyObject* unused) {
  count_with_broken_stack();
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call", nested_call, METH_O, NULL},
    {"call_under_40k", nested_call_under_40k, METH_O, NULL},
    {"call_under_500k", nested_call_under_500k, METH_O, NULL},
    {"spin", nested_spin, METH_NOARGS, NULL},
    {"spin_briefly", nested_spin_briefly, METH_NOARGS, NULL},
    {"spin_in_handler", nested_spin_in_handler, METH_NOARGS, NULL},
    {"spin_broken", nested_spin_broken, METH_NOARGS, NULL},
    {"block", nested_block, METH_NOARGS, NULL},
    {"run_thread", nested_run_thread, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

#if PY_MAJOR_VERSION == 2
PyMODINIT_FUNC initnested(void) { Py_InitModule("nested", methods); }
#else
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "nested", NULL, -1, methods};

PyMODINIT_FUNC PyInit_nested(void) {
  PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
#endif
