/* What a program on the emulated board can ask of the host. Its main() returns 0 on success. */
#ifndef BOARD_H_
#define BOARD_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Begins a failure that is a limit of the board, and no fault of the program. */
#define BOARD_TOO_LARGE "too large for the emulated board: "

/* Marks a buffer that the host fills, and whose reads wait as those of constants do. */
#define BOARD_IN_FLASH __attribute__((section(".bss.board_flash"), aligned(16)))

#ifdef __cplusplus
extern "C" {
#endif

/* Memory that the program does not occupy, 16-byte aligned. */
extern uint8_t board_free[], board_free_end[];

/* Reads from the host, and returns false at the end of its data. */
bool board_read(void *to, size_t bytes);
void board_write(const void *from, size_t bytes);
void board_print(const char *text);
__attribute__((noreturn)) void board_fail(const char *why);

/* The host counts the instructions between these two calls, as one span. */
void board_begin(void);
void board_end(void);

/* Runs `work` as one span, and returns the most stack that it used. */
uint32_t board_measure(void (*work)(void));

#ifdef __cplusplus
}
#endif

#endif
