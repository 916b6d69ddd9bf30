/* Start-up code for QEMU's MPS2 and MPS3 boards, which reaches the host by semihosting. */
#include "board.h"

#define CCR (*(volatile uint32_t *)0xE000ED14)
#define CCR_TRAP_UNALIGNED (1u << 3)
#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CPACR_FPU_AND_MVE (0xFu << 20)
#define STACK_PAINT 0x5AC3A53Cu

enum { SYS_OPEN = 1, SYS_WRITEC = 3, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { MODE_READ = 1, MODE_WRITE = 5, EXIT_ERROR = 0x20023, EXIT_DONE = 0x20026 };

/* From board.ld. */
extern uint32_t board_stack[], board_stack_end[];
extern void (*board_constructors[])(void), (*board_constructors_end[])(void);

int main(void);

static uintptr_t input, output;

static uintptr_t call_host(uintptr_t operation, const void *argument) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static uintptr_t call_host3(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t arguments[] = {a, b, c};
  return call_host(operation, arguments);
}

#define OPEN(name, mode) call_host3(SYS_OPEN, (uintptr_t)name, mode, sizeof name - 1)

bool board_read(void *to, size_t bytes) {
  return call_host3(SYS_READ, input, (uintptr_t)to, bytes) == 0;
}

void board_write(const void *from, size_t bytes) {
  if (call_host3(SYS_WRITE, output, (uintptr_t)from, bytes)) board_fail("the host's disk is full");
}

void board_print(const char *text) { call_host(SYS_WRITE0, text); }

void board_fail(const char *why) {
  board_print(why);
  for (;;) call_host(SYS_EXIT, (const void *)EXIT_ERROR);
}

/* Where the C library's stdout and stderr go. */
int _write(int file, const char *text, int bytes) {
  (void)file;
  for (int i = 0; i < bytes; ++i) call_host(SYS_WRITEC, text + i);
  return bytes;
}

/* The C++ library names this when it registers destructors, which never run here. */
void *__dso_handle;

__attribute__((noipa)) void board_begin(void) {}
__attribute__((noipa)) void board_end(void) {}

uint32_t board_measure(void (*work)(void)) {
  volatile uint32_t *top, *word;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (word = board_stack; word < top; ++word) *word = STACK_PAINT;
  board_begin();
  work();
  board_end();
  for (word = board_stack; word < top && *word == STACK_PAINT;) ++word;
  if (word == board_stack) board_fail("the stack overflowed");
  return (uint32_t)(top - word) * sizeof *word;
}

__attribute__((used)) static void report_fault(const uint32_t *frame) {
  char text[] = "fault at 0x00000000";
  char *digit = text + sizeof text - 1;
  for (uint32_t pc = frame[6]; pc; pc >>= 4) *--digit = "0123456789abcdef"[pc & 15];
  board_fail(text);
}

__attribute__((naked)) static void fault(void) { __asm__("mov r0, sp\n bl report_fault"); }

void board_reset(void) {
#if defined(__ARM_FP)
  CPACR |= CPACR_FPU_AND_MVE;
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
  CCR |= CCR_TRAP_UNALIGNED; /* so that an M3 faults where an M0+ would */
#endif
  input = OPEN("input", MODE_READ);
  output = OPEN("output", MODE_WRITE);
  for (void (**run)(void) = board_constructors; run < board_constructors_end; ++run) (*run)();
  call_host(SYS_EXIT, (const void *)(main() ? EXIT_ERROR : EXIT_DONE));
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {board_stack_end, board_reset, fault, fault};
