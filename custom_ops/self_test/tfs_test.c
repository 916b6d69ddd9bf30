#include "../kernels/program/tfs_walk.h"
#include "tfs_test.h"

#include <string.h>

/* The most error in a tensor of floats, against their root mean square. */
#define FLOAT_TOLERANCE 1e-3f
#define NONE_WRONG UINT32_MAX

static uint32_t noise(uint32_t index) {
  const uint32_t mixed = index * 0x9E3779B1u;
  return (mixed ^ mixed >> 15) * 0x2C1B3C6Du;
}

static float centred(uint32_t word) { return ((float)(word >> 24) - 127.5f) / 128; }

/* Starts the DWT's counter and reads it, where the core has one and this code may touch it. */
static uint32_t read_clock(void) {
#if defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && \
    __ARM_ARCH_ISA_THUMB == 2
  volatile uint32_t *const demcr = (volatile uint32_t *)0xE000EDFC;
  volatile uint32_t *const dwt = (volatile uint32_t *)0xE0001000;
  enum { CONTROL, COUNT, LOCK = 0xFB0 / 4 };
  enum { UNPRIVILEGED = 1, ENABLE = 1, TRACE = 1 << 24, NO_COUNTER = 1 << 25 };
  uint32_t mode;
  __asm__ volatile("mrs %0, control" : "=r"(mode));
  if (mode & UNPRIVILEGED) return 0;
  *demcr |= TRACE;
  if (dwt[CONTROL] & NO_COUNTER) return 0;
  dwt[LOCK] = 0xC5ACCE55; /* the M7 ignores writes until it is unlocked */
  dwt[CONTROL] |= ENABLE;
  return dwt[COUNT];
#else
  return 0;
#endif
}

/* The test's own work, from a pause until it resumes, is no part of the cycles. */
static void pause_clock(tfs_test *test) { test->result.cycles += read_clock() - test->clock; }
static void resume_clock(tfs_test *test) { test->clock = read_clock(); }

/* Returns the probe at a place, or NULL if there is nothing to compare there. */
static const tfs_probe *probe_at(const tfs_test *test, uint32_t place) {
  if (place >= test->answers->count) return NULL;
  const tfs_probe *const probe = test->answers->probes + place;
  if (probe->flags & TFS_PROBE_OF_PRODUCT && test->product != test->answers->product) return NULL;
  return probe->flags & TFS_PROBE_KNOWN ? probe : NULL;
}

/* Adds the bytes of the probe's tensor from `start` on, each weighted by its place. */
static void add(tfs_digest *digest, const tfs_probe *probe, const void *data, uint32_t start,
                uint32_t bytes) {
  const uint8_t *const at = (const uint8_t *)data;
  if (!(probe->flags & TFS_PROBE_FLOATS)) {
    for (uint32_t i = 0; i < bytes; ++i) digest->sum.bits += at[i] * (noise(start + i) | 1);
    return;
  }
  for (uint32_t i = 0; i < bytes; i += sizeof(float)) {
    float value;
    memcpy(&value, at + i, sizeof value);
    value *= centred(noise((start + i) / sizeof value));
    digest->sum.value += value;
    digest->squares += value * value;
  }
}

static int matches(const tfs_digest *digest, uint32_t flags, uint32_t answer) {
  float error;
  if (!(flags & TFS_PROBE_FLOATS)) return digest->sum.bits == answer;
  memcpy(&error, &answer, sizeof error);
  error -= digest->sum.value;
  return error * error <= FLOAT_TOLERANCE * FLOAT_TOLERANCE * digest->squares;
}

/* Holds a digest to its answer. The earliest wrong probe is named, as it spoils all that follow. */
static void judge(tfs_test *test, uint32_t place, const tfs_digest *digest) {
  const tfs_answers *const answers = test->answers;
  const tfs_probe *const probe = answers->probes + place;
  const uint32_t flags = probe->flags;
  tfs_test_result *const result = &test->result;
  if (matches(digest, flags, answers->digests[(test->inferences - 1) * answers->count + place])) {
    result->layers_checked += !!(flags & TFS_PROBE_LAYER);
    result->outputs_checked += !!(flags & TFS_PROBE_OUTPUT);
  } else if (place < test->first_wrong) {
    test->first_wrong = place;
    result->op_index = probe->op_index;
    result->op_name = probe->op_name;
    result->failure = flags & TFS_PROBE_OUTPUT  ? "the model's output differs from the known answer"
                      : flags & TFS_PROBE_STOCK ? "a stock kernel differs from TFLM's reference"
                                                : "its output differs from the known answer";
  }
}

static void enter(tfs_test *test, const tfs_program *program) {
  if (test->program && test->program != program) test->next += test->program->steps;
  test->program = program;
}

static void after_call(tfs_watcher *watcher, const tfs_program *program, uint32_t step,
                       const tfs_call *call) {
  tfs_test *const test = (tfs_test *)watcher;
  pause_clock(test);
  enter(test, program);
  const tfs_probe *const probe = probe_at(test, test->next + step);
  if (probe) {
    tfs_digest *const digest = test->steps + step % (sizeof test->steps / sizeof *digest);
    const uint32_t rows = tfs_steps(program)[step].rows, line = probe->bytes / rows;
    const int is_last = call->done + call->count == rows;
    if (!call->done) memset(digest, 0, sizeof *digest);
    if (!(probe->flags & TFS_PROBE_AT_END))
      add(digest, probe, call->output, call->first * line, call->count * line);
    else if (is_last)
      add(digest, probe, call->output, 0, probe->bytes);
    if (is_last) judge(test, test->next + step, digest);
  }
  resume_clock(test);
}

void tfs_test_begin(tfs_test *test, const tfs_answers *answers, void *arena, size_t bytes) {
  memset(test, 0, sizeof *test);
  test->watcher.after_call = after_call;
  test->result.op_index = -1;
  test->result.loops = TFS_LOOPS;
  test->answers = answers;
  test->first_wrong = NONE_WRONG;
  test->noise = answers->seed;
  if (!arena || (uintptr_t)arena % 16) {
    test->result.failure = "the arena is not 16-byte aligned";
    return;
  }
  for (uint32_t i = 0; i < bytes; ++i) ((uint8_t *)arena)[i] = (uint8_t)(noise(~i) >> 24);
}

int tfs_test_next(tfs_test *test) {
  if (test->result.failure || test->inferences == test->answers->inferences) return 0;
  ++test->inferences;
  test->program = NULL;
  test->next = test->result.cycles = 0;
  test->result.layers_checked = test->result.outputs_checked = 0;
  resume_clock(test);
  return 1;
}

/* Fills an input with noise. Every second inference gets only the largest and smallest values. */
void tfs_test_fill(tfs_test *test, void *input, size_t bytes, tfs_fill fill) {
  const size_t element = fill == TFS_FILL_FLOATS ? sizeof(float) : 1;
  for (size_t i = 0; i < bytes; i += element) {
    uint8_t byte = (uint8_t)(noise(test->noise++) >> 24);
    if (test->inferences % 2 == 0) byte = byte & 0x80 ? 0x80 : 0x7F;
    if (fill == TFS_FILL_FLOATS) {
      const float value = (float)((byte ^ 0x80) - 128) / 128;
      memcpy((uint8_t *)input + i, &value, sizeof value);
    } else {
      ((uint8_t *)input)[i] = fill == TFS_FILL_BYTES ? byte : 0;
    }
  }
  resume_clock(test);
}

static void refill(tfs_test *test, const tfs_probe *probe, const void *data) {
  const tfs_fill fill = probe->flags & TFS_PROBE_FLOATS ? TFS_FILL_FLOATS : TFS_FILL_BYTES;
  if (probe->flags & TFS_PROBE_REFILL)
    tfs_test_fill(test, (void *)(uintptr_t)data, probe->bytes, fill);
}

void tfs_test_tensor(tfs_test *test, const void *data) {
  pause_clock(test);
  enter(test, NULL);
  if (test->next < test->answers->count) refill(test, test->answers->probes + test->next, data);
  const tfs_probe *const probe = probe_at(test, test->next);
  if (probe) {
    tfs_digest digest = {{0}, 0};
    add(&digest, probe, data, 0, probe->bytes);
    judge(test, test->next, &digest);
  }
  ++test->next;
  resume_clock(test);
}
