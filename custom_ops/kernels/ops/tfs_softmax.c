/* SOFTMAX. tflm_sparse/ops/softmax.py is the other side, and ops/fixed.py states the arithmetic. */
#include "tfs_ops.h"

#if TFS_WITH(SOFTMAX)

enum { SOFTMAX_INT8, SOFTMAX_INT16, SOFTMAX_FLOAT32, SOFTMAX_BINARY };
/* The first exponentials of an int8 row are kept, and the others computed again. */
enum { KEPT = 32 };
enum { SAMPLES = 513 };

typedef struct {
  uint16_t kind, variant;
  uint32_t rows, depth;
  union {
    tfs_factor factor;
    float beta;
  } by;
  /* The greatest distances below a row's greatest value that add to its sum, and to an output. */
  uint32_t near, visible;
  int8_t outputs[][2]; /* BINARY: for each distance up to `near`, the greater and the lesser */
} softmax_record;

/* The Q31 product of two numbers that are not negative. */
TFS_INLINE uint32_t times(uint32_t a, uint32_t b) {
  const uint64_t product = (uint64_t)(2 * a) * b;
  return (uint32_t)(product >> 32) + ((uint32_t)product >> 31);
}

static TFS_OUT_OF_LINE uint32_t exponential(const softmax_record *r, uint32_t distance) {
  static const uint32_t steps[] = {1672461947, 1302514674, 790015084, 290630308,
                                   39332535,   720401,     242};
  if (!distance) return INT32_MAX;
  const uint64_t doubled =
      (uint64_t)(distance << r->by.factor.exponent) * (2u * (uint32_t)r->by.factor.q31);
  /* One less than the Q26 argument's size, whose halves round towards zero. */
  const uint32_t size = (uint32_t)((doubled - 0x80000001u) >> 32);
  const int32_t x = (int32_t)(~size % (1 << 24) << 5) - (1 << 28);
  const int32_t square = tfs_high_rounded(2 * x, x);
  const int32_t higher =
      ((tfs_high_rounded(2 * square, square) + 2) >> 2) + tfs_high_rounded(2 * square, x);
  const int32_t series = x + ((tfs_high_rounded(2 * higher, 715827883) + square + 1) >> 1);
  uint32_t result = 1895147668u + (uint32_t)tfs_high_rounded(2 * series, 1895147668);
  const uint32_t *step = steps;
  for (uint32_t quarters = size << 1 >> 25; quarters; quarters >>= 1, ++step)
    if (quarters & 1) result = times(*step, result);
  return result;
}

/* The Q31 inverse of a number from 1 to 2, which has its point below its top bit. */
static uint32_t inverse(uint32_t number) {
  const uint32_t half = number >> 1;
  uint32_t x = 1515870810u + (uint32_t)tfs_high_rounded((int32_t)half, -2021161080);
  for (int i = 0; i < 3; ++i)
    x += 4 * (uint32_t)tfs_high_rounded((int32_t)x, (int32_t)((1u << 30) - 2 * times(half, x)));
  return tfs_least(2 * x, INT32_MAX);
}

static void softmax_int8(const softmax_record *r, int8_t *output, const int8_t *input) {
  const uint32_t depth = r->depth;
  uint32_t kept[KEPT], sum = 0, over = 0;
  int32_t top = INT8_MIN;
  for (uint32_t i = 0; i < depth; ++i)
    if (input[i] > top) top = input[i];
  for (uint32_t i = 0; i < depth; ++i) {
    const uint32_t distance = (uint32_t)(top - input[i]);
    const uint32_t term = distance > r->near ? 0 : exponential(r, distance);
    if (i < KEPT) kept[i] = term;
    sum += (term + (1 << 11)) >> 12;
  }
  while (sum >> 20 >> over) ++over;
  const uint32_t share = inverse(sum << (12 - over));
  for (uint32_t i = 0; i < depth; ++i) {
    const uint32_t distance = (uint32_t)(top - input[i]);
    uint32_t halves = 0;
    if (distance <= r->visible)
      halves = times(share, i < KEPT ? kept[i] : exponential(r, distance)) >> 22 >> over;
    output[i] = (int8_t)((int32_t)tfs_least((halves + 1) >> 1, 255) - 128);
  }
}

/* The softmax of two int8 classes, whose outputs follow from their distance alone. */
static void softmax_binary(const softmax_record *r, int8_t *output, const int8_t *input,
                           uint32_t rows) {
  for (const uint32_t farthest = r->near; rows; --rows, input += 2, output += 2) {
    const int32_t lead = input[0] - input[1];
    const int8_t *both = r->outputs[tfs_least((uint32_t)(lead < 0 ? -lead : lead), farthest)];
    output[0] = both[lead < 0];
    output[1] = both[lead >= 0];
  }
}

/* Follows the chords between a table's samples. */
TFS_INLINE int32_t sample(const int16_t *table, int32_t at) {
  const int32_t place = tfs_bound(at, 0, 65535), before = table[place >> 7];
  return (int16_t)(before + (((table[(place >> 7) + 1] - before) * (place & 127) + 64) >> 7));
}

static void softmax_int16(const softmax_record *r, int16_t *output, const int16_t *input,
                          const int16_t *tables) {
  int32_t top = INT16_MIN, sum = 0, bits = 2;
  for (uint32_t i = 0; i < r->depth; ++i)
    if (input[i] > top) top = input[i];
  for (uint32_t i = 0; i < r->depth; ++i) {
    const int32_t term = sample(tables, tfs_plus(tfs_times(input[i] - top, r->by.factor), 65535));
    output[i] = (int16_t)term;
    sum += term;
  }
  while (sum >> bits > 0) ++bits;
  const uint32_t normal = (((uint32_t)sum << (31 - bits)) + (1 << 13)) >> 14;
  const int32_t share = sample(tables + SAMPLES, (int32_t)normal - 65536);
  for (uint32_t i = 0; i < r->depth; ++i)
    output[i] = (int16_t)tfs_bound((((output[i] * share) >> (bits - 2)) + 1) >> 1, 0, INT16_MAX);
}

static void softmax_floats(const softmax_record *r, float *output, const float *input) {
  float top = input[0], sum = 0.0f;
  for (uint32_t i = 1; i < r->depth; ++i)
    if (input[i] > top) top = input[i];
  for (uint32_t i = 0; TFS_WITH(EXP) && i < r->depth; ++i)
    sum += output[i] = tfs_exp((input[i] - top) * r->by.beta);
  const float share = 1.0f / sum;
  for (uint32_t i = 0; i < r->depth; ++i) output[i] *= share;
}

const char *tfs_softmax_check(const void *record, size_t bytes) {
  const softmax_record *r = record;
  if (bytes < sizeof *r || !tfs_size(tfs_size(r->rows, r->depth), 4)) return TFS_UNSOUND;
  int sound = bytes == sizeof *r;
  if (TFS_IS(SOFTMAX_BINARY)) sound = r->depth == 2 && r->near < (bytes - sizeof *r) / 2;
  else if (TFS_IS(SOFTMAX_INT8))
    sound &= r->depth < 1 << 12 && (uint32_t)r->by.factor.exponent <= 31;
  else if (TFS_IS(SOFTMAX_INT16)) sound &= r->depth < 1 << 15 && tfs_is_factor(&r->by.factor);
  else if (!TFS_IS(SOFTMAX_FLOAT32) || !TFS_WITH(EXP)) return TFS_LEFT_OUT;
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_softmax_describe(const void *record, tfs_shape *shape) {
  const softmax_record *r = record;
  const uint32_t size = TFS_IS(SOFTMAX_FLOAT32) ? 4 : TFS_IS(SOFTMAX_INT16) ? 2 : 1;
  tfs_describe_lines(shape, 1, r->rows, r->depth * size, size);
  if (TFS_IS(SOFTMAX_INT16)) shape->input[shape->inputs++] = tfs_whole(2 * SAMPLES * 2, 2);
}

void tfs_softmax_run(const void *record, const tfs_call *call) {
  const softmax_record *r = record;
  if (TFS_IS(SOFTMAX_BINARY)) {
    softmax_binary(r, call->output, call->input[0], call->count);
    return;
  }
  for (uint32_t at = 0, end = call->count * r->depth; at < end; at += r->depth) {
#define ROW(type) r, (type *)call->output + at, (const type *)call->input[0] + at
    if (TFS_IS(SOFTMAX_INT8)) softmax_int8(ROW(int8_t));
    else if (TFS_IS(SOFTMAX_INT16)) softmax_int16(ROW(int16_t), call->input[1]);
    else if (TFS_IS(SOFTMAX_FLOAT32)) softmax_floats(ROW(float));
  }
}

#endif
