/* What board.c and the start-up code of each architecture give one another. */
#ifndef START_H_
#define START_H_

#include "board.h"

/* Makes one semihosting request. */
uintptr_t board_call_host(uintptr_t operation, const void *argument);
/* Returns the caller's stack pointer. */
uint32_t *board_stack_pointer(void);

/* Runs the constructors and main(), once the core is set up and has a stack. */
__attribute__((noreturn)) void board_start(void);
__attribute__((noreturn)) void board_fault(uint32_t pc);
void board_put(char character);

#endif
