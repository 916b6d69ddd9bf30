/* Start-up code for QEMU's RISC-V board, and what picolibc and C++ code ask of a board. */
#include <stdio.h>

#include "start.h"

/* The host knows a request by these three instructions, uncompressed and on one page. */
__attribute__((naked, aligned(16))) uintptr_t board_call_host(
    __attribute__((unused)) uintptr_t operation, __attribute__((unused)) const void *argument) {
  __asm__(
      ".option push\n .option norvc\n"
      "slli zero, zero, 0x1f\n ebreak\n srai zero, zero, 7\n"
      ".option pop\n ret");
}

__attribute__((naked)) uint32_t *board_stack_pointer(void) { __asm__("mv a0, sp\n ret"); }

static int put(char character, FILE *file) {
  (void)file;
  board_put(character);
  return character;
}

static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &console;
FILE *const stderr = &console;

void abort(void) { board_fail("abort() was called"); }

/* The toolchain has no C++ library, and virtual destructors name its sized operator delete. */
__attribute__((weak)) void _ZdlPvj(void *object, unsigned bytes) { (void)object, (void)bytes; }

#define WITH_CSRS(code) ".option push\n .option arch, +zicsr\n" code "\n .option pop\n"

__attribute__((naked, aligned(4), used)) static void fault(void) {
  __asm__(WITH_CSRS("csrr a0, mepc") "la sp, board_stack_end\n tail board_fault");
}

__attribute__((naked, section(".vectors"))) void board_reset(void) {
  __asm__("la sp, board_stack_end\n la tp, board_thread\n la t0, fault\n" WITH_CSRS(
      "csrw mtvec, t0") "tail board_start");
}
