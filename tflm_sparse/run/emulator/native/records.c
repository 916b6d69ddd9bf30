/* Runs records. Reads {request, record, memory, calls} until the data ends, and answers each with
 * {stack bytes of each call, memory}. ../records.py lays out the memory, and judges it afterwards. */
#include "board.h"
#include "tfs_record.h"

enum { RECORD_BYTES = 1 << 16 };

BOARD_IN_FLASH uint8_t harness_record[RECORD_BYTES];

static struct {
  uint32_t record_bytes, memory_bytes, calls, product;
} request;

static tfs_call call;
static void (*run_kind)(const void *record, const tfs_call *call);

static void run(void) { run_kind(harness_record, &call); }

static const char *check(void) {
  const uint32_t kind = harness_record[0] | harness_record[1] << 8;
#define TFS_RECORD(number, NAME, name, source)                       \
  if (TFS_WITH(NAME) && kind == number && number != TFS_MAGIC) {     \
    run_kind = tfs_##name##_run;                                     \
    return tfs_##name##_check(harness_record, request.record_bytes); \
  }
#include "tfs_records.def"
  return "this build has no such record";
}

int main(void) {
  while (board_read(&request, sizeof request)) {
    if (request.record_bytes > RECORD_BYTES ||
        request.memory_bytes > (size_t)(board_free_end - board_free))
      board_fail(BOARD_TOO_LARGE "an operator has over 9 MiB of activations");
    board_read(harness_record, request.record_bytes);
    board_read(board_free, request.memory_bytes);
    const char *problem = check();
    if (problem) board_fail(problem);
    while (request.calls--) {
      uint32_t words[TFS_MAX_INPUTS + 6];
      const uint32_t *word = words;
      board_read(words, sizeof words);
      for (int i = 0; i < TFS_MAX_INPUTS; ++i) call.input[i] = board_free + *word++;
      call.output = board_free + *word++;
      call.scratch = board_free + *word++;
      call.scratch_bytes = *word++;
      call.first = *word++, call.count = *word++, call.done = *word;
      call.product = (tfs_product)request.product;
      const uint32_t stack_bytes = board_measure(run);
      board_write(&stack_bytes, sizeof stack_bytes);
    }
    board_write(board_free, request.memory_bytes);
  }
  return 0;
}
