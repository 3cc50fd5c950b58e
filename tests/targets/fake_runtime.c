// Exports what CPython exports, with nothing behind it. Built with -DVERSION=... and -DFILL=..., its offsets' value.
#include <stdint.h>
#include <stdio.h>

const uint64_t Py_Version = VERSION;
uint64_t _PyRuntime[2048] = {0x7970677562656478 /* "xdebugpy" */, VERSION, 0, [3 ... 2047] = FILL};
char PyCode_Type[400];

const char* Py_GetVersion(void) { return ""; }

int main(void) {
  // Every link of every list leads back into the array.
  for (int i = 3; i < 2048; ++i) _PyRuntime[i] = (uint64_t)&_PyRuntime[128];
  puts("ready");
  fflush(stdout);
  for (;;) continue;
}
