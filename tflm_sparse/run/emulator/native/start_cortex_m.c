/* Start-up code for QEMU's MPS2 and MPS3 boards, and what newlib asks of a board. */
#include "start.h"

#define CCR (*(volatile uint32_t *)0xE000ED14)
#define CCR_TRAP_UNALIGNED (1u << 3)
#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CPACR_FPU_AND_MVE (0xFu << 20)

/* board.ld defines this. */
extern uint32_t board_stack_end[];

uintptr_t board_call_host(uintptr_t operation, const void *argument) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

__attribute__((naked)) uint32_t *board_stack_pointer(void) { __asm__("mov r0, sp\n bx lr"); }

/* Where the C library's stdout and stderr go. */
int _write(int file, const char *text, int bytes) {
  (void)file;
  for (int i = 0; i < bytes; ++i) board_put(text[i]);
  return bytes;
}

__attribute__((used)) static void report_fault(const uint32_t *frame) { board_fault(frame[6]); }

__attribute__((naked)) static void fault(void) { __asm__("mov r0, sp\n bl report_fault"); }

void board_reset(void) {
#if defined(__ARM_FP)
  CPACR |= CPACR_FPU_AND_MVE;
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
  CCR |= CCR_TRAP_UNALIGNED; /* so that an M3 faults where an M0+ would */
#endif
  board_start();
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {board_stack_end, board_reset, fault, fault};
