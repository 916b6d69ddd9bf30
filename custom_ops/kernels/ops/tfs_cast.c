/* QUANTIZE and DEQUANTIZE between types. tflm_sparse/ops/casts.py is the other side. */
#include "tfs_words.h"

#if TFS_WITH(CAST)

#define FROM_FLOAT(X) X(CAST_FLOAT32_INT8) X(CAST_FLOAT32_INT16)
#define TO_FLOAT(X) X(CAST_INT8_FLOAT32) X(CAST_UINT8_FLOAT32) X(CAST_INT16_FLOAT32)
#define BETWEEN_INTEGERS(X) X(CAST_INT8_INT16) X(CAST_INT16_INT8) X(CAST_INT16_INT16)
enum { FROM_FLOAT(TFS_NUMBER) TO_FLOAT(TFS_NUMBER) BETWEEN_INTEGERS(TFS_NUMBER) };

static const uint8_t input_bytes[] = {4, 4, 1, 1, 2, 1, 2, 2};
static const uint8_t output_bytes[] = {1, 2, 4, 4, 4, 2, 1, 2};

typedef struct {
  uint16_t kind, variant;
  uint32_t count;
  int32_t input_zero_point, output_zero_point;
  union {
    tfs_factor factor;
    struct {
      tfs_limit value;
      uint32_t inverse; /* 2^54 over its significand */
    } scale;
  } by;
} cast_record;

/* A hook reads these in a row. */
TFS_ASSERT_AT(cast_record, output_zero_point, 12);
TFS_ASSERT_AT(cast_record, by, 16);

/* Quotients have this many bits after the point, and are at most MARGIN from the float one. */
enum { POINT = 12, MARGIN = 16 };

static uint32_t digits(uint32_t bits) { return (bits & 0x7FFFFF) | 0x800000; }

/* Whether the float quotient of two sizes reaches `steps` - 1/2, to which it is known to be near.
 * It does if the true one is less than half a last place short. The difference fits 64 bits. */
static TFS_OUT_OF_LINE int reaches(uint32_t value, uint32_t scale, uint32_t steps) {
  const uint32_t halves = 2 * steps - 1, shift = 26 + (value << 1 >> 24) - (scale << 1 >> 24);
  uint32_t half_place = 1;
  while (halves > 1 && half_place <= halves) half_place *= 2;
  const uint64_t threshold = (((uint64_t)halves << 25) - half_place) * digits(scale);
  return !((((uint64_t)digits(value) << (shift & 63)) - threshold) >> 63);
}

/* Quantises floats by integer division, which is as quick as a float unit's and needs none. */
TFS_INLINE void quantize(const cast_record *r, void *output, const uint8_t *input, uint32_t count,
                         int wide) {
  const uint32_t scale = (uint32_t)r->by.scale.value.i, inverse = r->by.scale.inverse;
  const uint32_t places = 29 - POINT + (scale << 1 >> 24);
  const int32_t zero_point = r->output_zero_point;
  int8_t *bytes = output;
  int16_t *halves = output;
  for (const uint8_t *const end = input + 4 * (size_t)count; input != end; input += 4) {
    const uint32_t bits = tfs_load_word(input), shift = places - (bits << 1 >> 24);
    const uint32_t ratio = (uint32_t)((uint64_t)(bits << 8 | 0x80000000u) * inverse >> 32);
    uint32_t steps = 0;
    if (shift < 31) {
      const uint32_t quotient = (ratio >> 1 >> shift) + (1 << (POINT - 1)) + MARGIN;
      steps = quotient >> POINT;
      if (quotient % (1 << POINT) < 2 * MARGIN) steps -= !reaches(bits, scale, steps);
    } else if ((int32_t)shift < 0) {
      steps = 1 << 17;
    }
    const int32_t value = tfs_plus(bits >> 31 ? -(int32_t)steps : (int32_t)steps, zero_point);
    if (wide) *halves++ = (int16_t)tfs_bound(value, INT16_MIN, INT16_MAX);
    else *bytes++ = (int8_t)tfs_saturated(value);
  }
}

#define EACH(from, to, result)                        \
  do {                                                \
    const from *input = call->input[0];               \
    to *output = call->output;                        \
    for (uint32_t left = call->count; left; --left) { \
      const int32_t x = tfs_plus(*input++, offset);   \
      *output++ = (to)(result);                       \
    }                                                 \
  } while (0)
#define RESCALED(type) tfs_bound(tfs_plus(tfs_times(x, factor), zero_point), type##_MIN, type##_MAX)

const char *tfs_cast_check(const void *record, size_t bytes) {
  const cast_record *r = record;
  if (bytes != sizeof *r || !tfs_size(r->count, 4)) return TFS_UNSOUND;
  if (TFS_IS_ANY(BETWEEN_INTEGERS)) return tfs_is_factor(&r->by.factor) ? NULL : TFS_UNSOUND;
  return TFS_IS_ANY(FROM_FLOAT) || TFS_IS_ANY(TO_FLOAT) ? NULL : TFS_LEFT_OUT;
}

void tfs_cast_describe(const void *record, tfs_shape *shape) {
  const cast_record *r = record;
  tfs_describe_lines(shape, 1, r->count, input_bytes[r->variant], input_bytes[r->variant]);
  shape->output.bytes = shape->output.alignment = output_bytes[r->variant];
}

void tfs_cast_run(const void *record, const tfs_call *call) {
  const cast_record *r = record;
  const int32_t offset = (int32_t)-(uint32_t)r->input_zero_point, zero_point = r->output_zero_point;
  const float scale = r->by.scale.value.f;
  const tfs_factor factor = r->by.factor;
  if (TFS_IS(CAST_FLOAT32_INT8))
#ifdef TFS_HOOK_QUANTIZE
    TFS_HOOK_QUANTIZE(call->output, call->input[0], call->count, &r->output_zero_point);
#else
    quantize(r, call->output, call->input[0], call->count, 0);
#endif
  else if (TFS_IS(CAST_FLOAT32_INT16)) quantize(r, call->output, call->input[0], call->count, 1);
  else if (TFS_IS(CAST_INT8_FLOAT32)) EACH(int8_t, float, (float)x *scale);
  else if (TFS_IS(CAST_UINT8_FLOAT32)) EACH(uint8_t, float, (float)x *scale);
  else if (TFS_IS(CAST_INT16_FLOAT32)) EACH(int16_t, float, (float)x *scale);
  else if (TFS_IS(CAST_INT8_INT16)) EACH(int8_t, int16_t, RESCALED(INT16));
  else if (TFS_IS(CAST_INT16_INT8)) EACH(int16_t, int8_t, RESCALED(INT8));
  else if (TFS_IS(CAST_INT16_INT16)) EACH(int16_t, int16_t, RESCALED(INT16));
}

#endif
