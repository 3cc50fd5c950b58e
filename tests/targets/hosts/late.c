// Loads libpython only once its input has a line or has ended: late main|sub SOURCE LIBRARY...
// It loads each library, and has the first run the source, in its main interpreter or in a new one.

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int count, char** arguments) {
  getchar();
  void* python = dlopen(arguments[3], RTLD_NOW | RTLD_GLOBAL);
  for (int i = 4; python && i < count; ++i) {
    if (!dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL)) python = NULL;
  }
  if (!python) return fprintf(stderr, "%s\n", dlerror());

  ((void (*)(void))dlsym(python, "Py_Initialize"))();
  if (strcmp(arguments[1], "sub") == 0) ((void* (*)(void))dlsym(python, "Py_NewInterpreter"))();
  return ((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(arguments[2]);
}
