/* Runs programs. Reads {request, program, tensors, arena} until the data ends, and answers each with
 * {stack bytes, arena}. A timed run is one span. */
#include "board.h"
#include "program/tfs_program.h"

enum { GUARD_BYTES = 256, GUARD = 0xA7, FLASH_BYTES = 6 << 20 };

/* Programs lie apart, so that the host can count the loads from them. */
BOARD_IN_FLASH __attribute__((aligned(16))) uint8_t harness_flash[FLASH_BYTES];

static struct {
  uint32_t program_bytes, tensors, arena_bytes, is_timed;
} request;
static uint8_t *spaces[TFS_MAX_SPACES] = {harness_flash};

static void run(void) { tfs_program_run(spaces, TFS_PRODUCT_DOUBLE, NULL); }

int main(void) {
  uint8_t *const arena = board_free + GUARD_BYTES;
  while (board_read(&request, sizeof request)) {
    uint32_t offsets[TFS_MAX_SPACES], stack_bytes = 0;
    tfs_space tensors[TFS_MAX_SPACES];
    if (request.program_bytes > FLASH_BYTES) board_fail(BOARD_TOO_LARGE "it has over 6 MiB");
    if (request.arena_bytes > (size_t)(board_free_end - arena) - GUARD_BYTES)
      board_fail(BOARD_TOO_LARGE "it has over 9 MiB of activations");
    board_read(harness_flash, request.program_bytes);
    board_read(tensors, request.tensors * sizeof *tensors);
    board_read(offsets, request.tensors * sizeof *offsets);
    board_read(arena, request.arena_bytes);
    const char *problem =
        tfs_program_check(harness_flash, request.program_bytes, tensors, request.tensors);
    if (problem) board_fail(problem);
    for (uint32_t i = 0; i < request.tensors; ++i) spaces[1 + i] = arena + offsets[i];
    for (uint32_t i = 0; i < GUARD_BYTES; ++i) board_free[i] = arena[request.arena_bytes + i] = GUARD;

    if (request.is_timed)
      stack_bytes = board_measure(run);
    else
      run();
    for (uint32_t i = 0; i < GUARD_BYTES; ++i) {
      if (board_free[i] != GUARD || arena[request.arena_bytes + i] != GUARD)
        board_fail("a kernel wrote beside the arena");
    }
    board_write(&stack_bytes, sizeof stack_bytes);
    board_write(arena, request.arena_bytes);
  }
  return 0;
}
