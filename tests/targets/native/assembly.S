// Routines in the manner of BLAS kernels: no unwind information, and the frame pointer is put to other use.

  .text
  .globl assembly_plain, assembly_aligned, hostile_rule
  .type assembly_plain, %function
  .type assembly_aligned, %function
  .type hostile_rule, %function

#if defined(__x86_64__)

assembly_plain:
  push %rbp
  push %r12
  sub $24, %rsp
  mov $1, %ebp
  call *%rdi
  add $24, %rsp
  pop %r12
  pop %rbp
  ret
  .size assembly_plain, . - assembly_plain

assembly_aligned:
  sub $96, %rsp
  mov %rbx, (%rsp)
  mov %rbp, 8(%rsp)
  xor %ebp, %ebp
  mov %rsp, %rbx
  sub $1000, %rsp
  and $-256, %rsp
  call *%rdi
  mov %rbx, %rsp
  mov (%rsp), %rbx
  mov 8(%rsp), %rbp
  add $96, %rsp
  ret
  .size assembly_aligned, . - assembly_aligned

#elif defined(__aarch64__)

assembly_plain:
  stp x29, x30, [sp, #-48]!
  mov x29, #1
  blr x0
  ldp x29, x30, [sp], #48
  ret
  .size assembly_plain, . - assembly_plain

assembly_aligned:
  sub sp, sp, #176
  stp d8, d9, [sp]
  stp x29, x30, [sp, #160]
  mov x29, #1
  blr x0
  ldp x29, x30, [sp, #160]
  add sp, sp, #176
  ret
  .size assembly_aligned, . - assembly_aligned

#endif

// Never called. For DW_CFA_undefined of register 2^26, libdw allocates and clears a gigabyte; then it is told to
// copy that several times.
hostile_rule:
  .cfi_startproc
  .cfi_escape 0x07, 0x80, 0x80, 0x80, 0x20
  .rept 4
  .cfi_escape 0x0a
  .endr
  nop
  ret
  .cfi_endproc
  .size hostile_rule, . - hostile_rule

  .section .note.GNU-stack, "", %progbits
