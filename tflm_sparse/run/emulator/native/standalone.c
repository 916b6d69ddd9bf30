/* Runs a standalone export, named bench_model. Reads the length and the bytes of each input, and
 * answers {stack bytes}. Then it reads the length of each output, and answers with its bytes. The
 * inference is one span. With SELF_TEST it runs that instead, and with IMAGE it is the least that a
 * firmware can be. */
#include "bench_model.h"
#include "board.h"

enum { GUARD_BYTES = 256, GUARD = 0xA7 };

#define ARENA (board_free + GUARD_BYTES)

#ifdef SELF_TEST
static void work(void) {
  const tfs_test_result result = bench_model_self_test(ARENA);
  if (!result.failure) return;
  board_print("self-test FAILED");
  if (result.op_name) {
    char digits[12] = {0}, *first = digits + sizeof digits - 1;
    for (int rest = result.op_index; rest || !*first; rest /= 10) *--first = (char)('0' + rest % 10);
    board_print(" at op "), board_print(first);
    board_print(" ("), board_print(result.op_name), board_print(")");
  }
  board_print(": ");
  board_fail(result.failure);
}
#else
static void invoke(void) { bench_model_invoke(ARENA); }

static void work(void) {
  const char *const failure = bench_model_init(ARENA);
  uint32_t bytes;
  if (failure) board_fail(failure);
  for (int i = 0; i < BENCH_MODEL_INPUTS; ++i) {
    board_read(&bytes, sizeof bytes);
    board_read(bench_model_input(ARENA, i), bytes);
  }
#ifdef IMAGE
  invoke();
#else
  bytes = board_measure(invoke);
  board_write(&bytes, sizeof bytes);
#endif
  for (int i = 0; i < BENCH_MODEL_OUTPUTS; ++i) {
    board_read(&bytes, sizeof bytes);
    board_write(bench_model_output(ARENA, i), bytes);
  }
}
#endif

int main(void) {
#ifdef IMAGE
  work();
#else
  uint8_t *const end = ARENA + BENCH_MODEL_ARENA_BYTES;
  if (BENCH_MODEL_ARENA_BYTES + 2 * GUARD_BYTES > board_free_end - board_free)
    board_fail(BOARD_TOO_LARGE "the model and its arena exceed 16 MiB");
  for (uint8_t *at = ARENA; at < end; ++at) *at = (uint8_t)((uintptr_t)at * 0x9E3779B1u >> 24);
  for (int i = 0; i < GUARD_BYTES; ++i) board_free[i] = end[i] = GUARD;
  work();
  for (int i = 0; i < GUARD_BYTES; ++i)
    if (board_free[i] != GUARD || end[i] != GUARD) board_fail("a kernel wrote beside the arena");
#endif
  return 0;
}
