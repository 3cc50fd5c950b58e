// A library whose symbols and data the ELF tests know.

#include <stdio.h>

const char exported_text[12] = "hello world";
char exported_zeros[1 << 20];
__attribute__((used)) static const int private_number = 42;
__attribute__((used)) static const int renamed_number __asm__("renamed_number.lto_priv.0") = 43;
__attribute__((section(".Special"))) int special_number = 44;

int exported_function(const char* text) { return puts(text) + 1; }
