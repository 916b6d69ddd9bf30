/* Runs packed layers. Reads {packed bytes, input bytes, product, packed, input} until the data
 * ends, and answers each with {stack bytes, output bytes, output}. */
#include "board.h"
#include "tfs.h"

enum { GUARD_BYTES = 256, FLASH_BYTES = 6 << 20 };

typedef struct {
  uint8_t *start;
  uint32_t bytes;
} region;

/* Packed tensors lie apart, so that the host can count the loads from them. */
BOARD_IN_FLASH uint8_t harness_flash[FLASH_BYTES];

static const tfs_layer *const layer = (const tfs_layer *)harness_flash;
static tfs_buffers buffers;
static uint8_t *unused;

typedef uint32_t __attribute__((may_alias)) word;

static word noise_word(uintptr_t address) { return address / 4 * 2654435761u; }

static uint8_t noise(const uint8_t *at) {
  return (uint8_t)(noise_word((uintptr_t)at) >> (uintptr_t)at % 4 * 8);
}

/* Memory as an arena gives it: 16-byte aligned, and full of whatever was there before. */
static region allocate(uint64_t bytes) {
  const uint64_t padded = (bytes + 15) / 16 * 16 + 2 * GUARD_BYTES;
  if (padded > (size_t)(board_free_end - unused)) {
    board_fail(BOARD_TOO_LARGE "a layer has over 9 MiB of activations");
  }
  const region result = {unused + GUARD_BYTES, (uint32_t)bytes};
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
  for (uint32_t i = 0; i < r.bytes; i += sizeof(word)) sum = sum * 31 + *(word *)(r.start + i);
  return sum;
}

static uint64_t tensor_bytes(uint32_t height, uint32_t width, uint32_t channels) {
  const uint32_t size = layer->precision == TFS_INT8 ? 1 : layer->precision == TFS_INT16X8 ? 2 : 4;
  return (uint64_t)layer->batches * height * width * channels * size;
}

static void run(void) { tfs_run(layer, &buffers); }

int main(void) {
  struct {
    uint32_t packed_bytes, input_bytes, product;
  } request;
  while (board_read(&request, sizeof request)) {
    const region packed = {harness_flash, request.packed_bytes};
    if (packed.bytes > FLASH_BYTES) board_fail(BOARD_TOO_LARGE "a layer has over 6 MiB");
    board_read(packed.start, packed.bytes);
    const char *problem = tfs_check(packed.start, packed.bytes);
    if (problem) board_fail(problem);
    if (request.input_bytes != tensor_bytes(layer->input_h, layer->input_w, layer->channels)) {
      board_fail("the input is not of the layer's size");
    }

    unused = board_free;
    const region input = allocate(request.input_bytes);
    const region output = allocate(tensor_bytes(layer->output_h, layer->output_w, layer->rows));
    const region scratch = allocate(layer->scratch_bytes);
    board_read(input.start, input.bytes);
    buffers = (tfs_buffers){input.start, output.start, scratch.bytes ? scratch.start : NULL,
                            (tfs_product)request.product};

    const uint32_t constants = checksum(packed) ^ checksum(input);
    const uint32_t reply[] = {board_measure(run), output.bytes};
    if (constants != (checksum(packed) ^ checksum(input))) {
      board_fail("the kernel changed its input or its weights");
    }
    check_guards(input, "the kernel wrote beside its input");
    check_guards(output, "the kernel wrote beside its output");
    check_guards(scratch, "the kernel wrote beside its scratch");
    board_write(reply, sizeof reply);
    board_write(output.start, output.bytes);
  }
  return 0;
}
