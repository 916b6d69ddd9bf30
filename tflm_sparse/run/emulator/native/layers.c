/* Runs packed layers. Reads {request, packed, input} until the data ends, and answers each with
 * {stack bytes, output bytes, output}. */
#include "board.h"
#include "tfs_record.h"

enum { GUARD_BYTES = 256, FLASH_BYTES = 6 << 20 };

typedef struct {
  uint8_t *start;
  uint32_t bytes;
} region;

/* Packed tensors lie apart, so that the host can count the loads from them. */
BOARD_IN_FLASH uint8_t harness_flash[FLASH_BYTES];

/* `Call` in ../kernels.py explains the last five. */
static struct {
  uint32_t packed_bytes, input_bytes, product;
  uint32_t first, count;
  int32_t scratch_bytes, offset, shift;
} request;

static tfs_call call;
static uint8_t *unused;

typedef uint32_t __attribute__((may_alias)) word;

static word noise_word(uintptr_t address) { return address / 4 * 2654435761u; }

static uint8_t noise(const uint8_t *at) {
  return (uint8_t)(noise_word((uintptr_t)at) >> (uintptr_t)at % 4 * 8);
}

/* Memory `offset` bytes past a 16-byte boundary, and full of whatever was there before. */
static region allocate(uint64_t bytes, uint32_t offset) {
  const uint64_t padded = (offset + bytes + 15) / 16 * 16 + 2 * GUARD_BYTES;
  if (padded > (size_t)(board_free_end - unused)) {
    board_fail(BOARD_TOO_LARGE "a layer has over 9 MiB of activations");
  }
  const region result = {unused + GUARD_BYTES + offset, (uint32_t)bytes};
  for (uint8_t *const end = unused + padded; unused < end; unused += sizeof(word)) {
    *(word *)unused = noise_word((uintptr_t)unused);
  }
  return result;
}

static void check_guards(region r, const char *complaint) {
  for (uint32_t i = 0; i < GUARD_BYTES; ++i) {
    const uint8_t *below = r.start - 1 - i, *above = r.start + r.bytes + i;
    if (*below != noise(below) || *above != noise(above)) board_fail(complaint);
  }
}

static uint32_t checksum(region r) {
  uint32_t sum = 0;
  for (uint8_t *at = r.start - (uintptr_t)r.start % 4; at < r.start + r.bytes; at += sizeof(word))
    sum = sum * 31 + *(word *)at;
  return sum;
}

static void run(void) { tfs_layer_run(harness_flash, &call); }

/* Runs the call with its output `request.shift` bytes from its input, and returns the stack. */
static uint32_t run_in_place(uint32_t output_bytes) {
  const uint32_t before = request.shift < 0 ? -request.shift : 0, after = before + request.shift;
  const uint32_t input_end = before + request.input_bytes, output_end = after + output_bytes;
  const region both = allocate(input_end > output_end ? input_end : output_end, request.offset);
  board_read(both.start + before, request.input_bytes);
  call.input[0] = both.start + before;
  call.output = both.start + after;
  const uint32_t stack_bytes = board_measure(run);
  check_guards(both, "the kernel wrote beside its output");
  return stack_bytes;
}

static uint32_t run_apart(uint32_t output_bytes) {
  const region input = allocate(request.input_bytes, request.offset);
  const region output = allocate(output_bytes, request.offset);
  board_read(input.start, input.bytes);
  call.input[0] = input.start;
  call.output = output.start;
  const uint32_t before = checksum(input), stack_bytes = board_measure(run);
  if (before != checksum(input)) board_fail("the kernel changed its input");
  check_guards(input, "the kernel wrote beside its input");
  check_guards(output, "the kernel wrote beside its output");
  return stack_bytes;
}

int main(void) {
  while (board_read(&request, sizeof request)) {
    const region packed = {harness_flash, request.packed_bytes};
    if (packed.bytes > FLASH_BYTES) board_fail(BOARD_TOO_LARGE "a layer has over 6 MiB");
    board_read(packed.start, packed.bytes);
    const char *problem = tfs_layer_check(packed.start, packed.bytes);
    if (problem) board_fail(problem);
    tfs_shape shape;
    tfs_layer_describe(packed.start, &shape);
    if (!request.count && request.input_bytes != shape.input->count * shape.input->bytes) {
      board_fail("the input is not of the layer's size");
    }

    unused = board_free;
    const uint32_t stored = ((const tfs_header *)harness_flash)->scratch_bytes;
    const region scratch =
        allocate(request.scratch_bytes < 0 ? stored : (uint32_t)request.scratch_bytes, 0);
    call.scratch = scratch.bytes ? scratch.start : NULL;
    call.scratch_bytes = scratch.bytes;
    call.first = request.first;
    call.count = request.count ? request.count : shape.rows;
    call.product = (tfs_product)request.product;

    const uint32_t weights = checksum(packed), output_bytes = call.count * shape.output.bytes;
    const uint32_t reply[] = {(request.shift ? run_in_place : run_apart)(output_bytes),
                              output_bytes};
    if (weights != checksum(packed)) board_fail("the kernel changed its weights");
    check_guards(scratch, "the kernel wrote beside its scratch");
    board_write(reply, sizeof reply);
    board_write(call.output, output_bytes);
  }
  return 0;
}
