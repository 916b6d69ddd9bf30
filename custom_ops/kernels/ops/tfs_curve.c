/* Functions of one int16 or float value. tflm_sparse/ops/curves.py is the other side. */
#include "tfs_ops.h"

#if TFS_WITH(CURVE)

#define SIGMOIDS(X) X(CURVE_LOGISTIC_INT16) X(CURVE_TANH_INT16)
#define WITH_TWO_TERMS(X) X(CURVE_CLAMP_FLOAT32) X(CURVE_BENT_FLOAT32)
#define POLYNOMIALS(X) X(CURVE_SQUARE_FLOAT32) X(CURVE_HARD_SWISH_FLOAT32)
#define EXPONENTIALS(X) X(CURVE_EXP_FLOAT32) X(CURVE_LOGISTIC_FLOAT32) X(CURVE_TANH_FLOAT32)
enum {
  CURVE_BENT_INT16,
  SIGMOIDS(TFS_NUMBER) WITH_TWO_TERMS(TFS_NUMBER) POLYNOMIALS(TFS_NUMBER) EXPONENTIALS(TFS_NUMBER)
};

typedef struct {
  uint16_t kind, variant;
  uint32_t count;
  uint32_t older; /* where the terms for TFS_PRODUCT_FLOAT start */
  tfs_limit terms[];
} curve_record;

typedef struct {
  tfs_factor above, below;
  int32_t sign, low, high;
} bend;

static const bend *bend_for(const curve_record *r, tfs_product product) {
  return (const bend *)(r->terms + (product == TFS_PRODUCT_FLOAT ? r->older : 0));
}

TFS_INLINE int32_t bent(int32_t x, const bend *b) {
  const uint32_t scaled = (uint32_t)tfs_times(x, x < 0 ? b->below : b->above);
  return tfs_bound((int32_t)(x < 0 ? scaled * (uint32_t)b->sign : scaled), b->low, b->high);
}

/* Follows the chords between the table's 256 samples. TANH moves along them twice as fast. */
TFS_INLINE int32_t sigmoid(int32_t x, const uint16_t *table, int32_t gain, int32_t shift,
                           int tanh) {
  const int32_t scaled = (x * gain + (1 << shift >> 1)) >> shift;
  const uint32_t size = (uint32_t)(scaled < 0 ? -scaled : scaled), bits = tanh ? 8 : 9;
  uint32_t upper = tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  if (size >> bits < 255) {
    const uint32_t before = table[size >> bits], after = table[(size >> bits) + 1];
    upper = (before << bits) + size % (1 << bits) * (after - before);
  }
  if (scaled < 0) upper = (1 << 16 << bits) - 1 - upper;
  return tanh ? (int32_t)(upper - (1 << 23) + 128) >> 8 : (int32_t)(upper + 512) >> 10;
}

static float float_tanh(float x) {
  const float square = x * x;
  if (!TFS_WITH(EXP) || square < 0.01f) return x + x * square * (square * (2.0f / 15) - 1.0f / 3);
  return 1.0f - 2.0f / (tfs_exp(2.0f * x) + 1.0f);
}

#define EACH(type, result)                            \
  do {                                                \
    const type *input = call->input[0];               \
    type *output = call->output;                      \
    for (uint32_t left = call->count; left; --left) { \
      const type x = *input++;                        \
      *output++ = (type)(result);                     \
    }                                                 \
  } while (0)

static int is_bend(const bend *b) { return tfs_is_factor(&b->above) && tfs_is_factor(&b->below); }

const char *tfs_curve_check(const void *record, size_t bytes) {
  const curve_record *r = record;
  if (bytes < sizeof *r || !tfs_size(r->count, 4)) return TFS_UNSOUND;
  const size_t term_bytes = bytes - sizeof *r;
  int sound;
  if (TFS_IS(CURVE_BENT_INT16))
    sound = (!r->older || r->older == sizeof(bend) / 4) &&
            term_bytes == 4 * r->older + sizeof(bend) && is_bend(bend_for(r, TFS_PRODUCT_DOUBLE)) &&
            is_bend(bend_for(r, TFS_PRODUCT_FLOAT));
  else if (TFS_IS_ANY(SIGMOIDS))
    sound = term_bytes == 8 && (uint32_t)r->terms[0].i <= 32767 && (uint32_t)r->terms[1].i <= 30;
  else if (TFS_IS_ANY(WITH_TWO_TERMS)) sound = term_bytes == 8;
  else if (TFS_IS_ANY(POLYNOMIALS) || (TFS_IS_ANY(EXPONENTIALS) && TFS_WITH(EXP)))
    sound = term_bytes == 0;
  else return TFS_LEFT_OUT;
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_curve_describe(const void *record, tfs_shape *shape) {
  const curve_record *r = record;
  const uint32_t size = r->variant < CURVE_CLAMP_FLOAT32 ? 2 : 4;
  tfs_describe_lines(shape, 1, r->count, size, size);
  if (TFS_IS_ANY(SIGMOIDS)) shape->input[shape->inputs++] = tfs_whole(256 * 2, 2);
}

void tfs_curve_run(const void *record, const tfs_call *call) {
  const curve_record *r = record;
  if (TFS_IS(CURVE_BENT_INT16)) {
    const bend b = *bend_for(r, call->product);
    EACH(int16_t, bent(x, &b));
  } else if (TFS_IS_ANY(SIGMOIDS)) {
    const uint16_t *table = call->input[1];
    const int32_t gain = r->terms[0].i, shift = r->terms[1].i;
    if (TFS_IS(CURVE_LOGISTIC_INT16)) EACH(int16_t, sigmoid(x, table, gain, shift, 0));
    if (TFS_IS(CURVE_TANH_INT16)) EACH(int16_t, sigmoid(x, table, gain, shift, 1));
  } else if (TFS_IS_ANY(WITH_TWO_TERMS)) {
    const float first = r->terms[0].f, second = r->terms[1].f;
    if (TFS_IS(CURVE_CLAMP_FLOAT32)) EACH(float, tfs_bound_float(x, first, second));
    if (TFS_IS(CURVE_BENT_FLOAT32)) EACH(float, x *(x < 0.0f ? second : first));
  } else if (TFS_IS_ANY(POLYNOMIALS)) {
    if (TFS_IS(CURVE_SQUARE_FLOAT32)) EACH(float, x *x);
    if (TFS_IS(CURVE_HARD_SWISH_FLOAT32)) EACH(float, x *tfs_bound_float(x + 3, 0, 6) / 6);
  } else if (TFS_WITH(EXP)) {
    if (TFS_IS(CURVE_EXP_FLOAT32)) EACH(float, tfs_exp(x));
    if (TFS_IS(CURVE_LOGISTIC_FLOAT32)) EACH(float, 1.0f / (1.0f + tfs_exp(-x)));
    if (TFS_IS(CURVE_TANH_FLOAT32)) EACH(float, float_tanh(x));
  }
}

#endif
