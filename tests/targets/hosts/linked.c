// Linked against libpython, and uses its variables directly, so the live ones are copies inside this program.
// Runs its argument as Python.

struct variable {
  char first;
};
extern struct variable PyCode_Type, RUNTIME;

void Py_Initialize(void);
int PyRun_SimpleString(const char* source);

int main(int count, char** arguments) {
  volatile char used = PyCode_Type.first + RUNTIME.first;
  (void)used;
  Py_Initialize();
  return count != 2 || PyRun_SimpleString(arguments[1]);
}
