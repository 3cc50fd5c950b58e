// Stands for an interpreter whose eval function the compiler has split into a hot and a cold part.

typedef void (*callback)(void);

__attribute__((cold, noipa)) static void rare(callback function) {
  function();
  __asm__ volatile("");
}

static volatile int takes_rare_path = 1;

void _PyEval_EvalFrameDefault(callback function) {
  for (int i = 0; i < takes_rare_path; ++i) {
    if (takes_rare_path == 1) {
      rare(function);
    } else {
      function();
    }
  }
}
