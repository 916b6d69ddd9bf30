/* The part of every board that reaches the host, by semihosting. */
#include <stdarg.h>
#include <stdio.h>

#include "start.h"

#define STACK_PAINT 0x5AC3A53Cu

enum { SYS_OPEN = 1, SYS_WRITEC = 3, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { MODE_READ = 1, MODE_WRITE = 5, EXIT_ERROR = 0x20023, EXIT_DONE = 0x20026 };

/* board.ld defines these. */
extern uint32_t board_stack[];
extern void (*board_constructors[])(void), (*board_constructors_end[])(void);

int main(void);

static uintptr_t input, output;

static uintptr_t call_host3(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t arguments[] = {a, b, c};
  return board_call_host(operation, arguments);
}

#define OPEN(name, mode) call_host3(SYS_OPEN, (uintptr_t)name, mode, sizeof name - 1)

bool board_read(void *to, size_t bytes) {
  return call_host3(SYS_READ, input, (uintptr_t)to, bytes) == 0;
}

void board_write(const void *from, size_t bytes) {
  if (call_host3(SYS_WRITE, output, (uintptr_t)from, bytes)) board_fail("the host's disk is full");
}

void board_print(const char *text) { board_call_host(SYS_WRITE0, text); }

void board_fail(const char *why) {
  board_print(why);
  for (;;) board_call_host(SYS_EXIT, (const void *)EXIT_ERROR);
}

void board_put(char character) { board_call_host(SYS_WRITEC, &character); }

/* Stands in for TFLM's DebugLog where the library leaves that to the firmware. */
void board_debug_log(const char *format, va_list arguments) {
  char text[256];
  vsnprintf(text, sizeof text, format, arguments);
  board_print(text);
}

/* Stands in for DebugLog in an image that is only measured. */
void __wrap_DebugLog(void) {}

/* The C++ library names this when it registers destructors, which never run here. */
void *__dso_handle;

__attribute__((noipa)) void board_begin(void) {}
__attribute__((noipa)) void board_end(void) {}

uint32_t board_measure(void (*work)(void)) {
  volatile uint32_t *const top = board_stack_pointer(), *word;
  for (word = board_stack; word < top; ++word) *word = STACK_PAINT;
  board_begin();
  work();
  board_end();
  for (word = board_stack; word < top && *word == STACK_PAINT;) ++word;
  if (word == board_stack) board_fail("the stack overflowed");
  return (uint32_t)(top - word) * sizeof *word;
}

void board_fault(uint32_t pc) {
  char text[] = "fault at 0x00000000";
  for (char *digit = text + sizeof text - 1; pc; pc >>= 4) *--digit = "0123456789abcdef"[pc & 15];
  board_fail(text);
}

void board_start(void) {
  input = OPEN("input", MODE_READ);
  output = OPEN("output", MODE_WRITE);
  for (void (**run)(void) = board_constructors; run < board_constructors_end; ++run) (*run)();
  const uintptr_t status = main() ? EXIT_ERROR : EXIT_DONE;
  for (;;) board_call_host(SYS_EXIT, (const void *)status);
}
