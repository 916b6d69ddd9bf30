/* Functions of two values, with broadcasting. tflm_sparse/ops/pairs.py is the other side. */
#include "tfs_ops.h"

#if TFS_WITH(PAIR)

/* X(variant, its terms, how many of them are factors) */
#define INT8_PAIRS(X)                                                                    \
  X(PAIR_LINEAR_INT8, 3, 0) X(PAIR_SUM_INT8, 11, 3) X(PAIR_SCALED_INT8, 5, 1)            \
  X(PAIR_MUL_INT8, 5, 1) X(PAIR_PRELU_INT8, 7, 2) X(PAIR_SQUARED_DIFFERENCE_INT8, 11, 3) \
  X(PAIR_MAXIMUM_INT8, 0, 0) X(PAIR_MINIMUM_INT8, 0, 0)
#define INT16_PAIRS(X)                                                                     \
  X(PAIR_SUM_INT16, 11, 3) X(PAIR_MUL_INT16, 5, 1) X(PAIR_SQUARED_DIFFERENCE_INT16, 11, 3) \
  X(PAIR_MAXIMUM_INT16, 0, 0) X(PAIR_MINIMUM_INT16, 0, 0)
#define FLOAT_PAIRS(X)                                                                           \
  X(PAIR_ADD_FLOAT32, 0, 0) X(PAIR_SUB_FLOAT32, 0, 0) X(PAIR_MUL_FLOAT32, 0, 0)                  \
  X(PAIR_DIV_FLOAT32, 0, 0) X(PAIR_PRELU_FLOAT32, 0, 0) X(PAIR_SQUARED_DIFFERENCE_FLOAT32, 0, 0) \
  X(PAIR_MAXIMUM_FLOAT32, 0, 0) X(PAIR_MINIMUM_FLOAT32, 0, 0)
#define ALL_PAIRS(X) INT8_PAIRS(X) INT16_PAIRS(X) FLOAT_PAIRS(X)

#define NUMBER(name, words, factors) name,
#define OR_IS(name, words, factors) || TFS_IS(name)
enum { ALL_PAIRS(NUMBER) };

enum { TILE_BYTES = 256 };

typedef struct {
  uint16_t kind, variant;
  uint32_t rows, width;
  uint32_t thin; /* 1 or 2 if that input has a line for every `repeat` rows */
  uint32_t repeat;
  tfs_limit low, high;
  uint32_t older; /* where the terms for TFS_PRODUCT_FLOAT start */
  int32_t terms[];
} pair_record;

/* The terms of an integer variant are the first of these, but for LINEAR's A, B and C. */
typedef struct {
  int32_t a_zero, b_zero;
  int32_t zero; /* the output's; SCALED has it shifted left, plus a half */
  tfs_factor factor[3];
  int32_t sign, lift;
} pair_terms;

static uint32_t element_bytes(const pair_record *r) {
  return 0 FLOAT_PAIRS(OR_IS) ? 4 : 0 INT16_PAIRS(OR_IS) ? 2 : 1;
}

TFS_INLINE int32_t saturated(int32_t value) { return tfs_bound(value, INT8_MIN, INT8_MAX); }

TFS_INLINE uint32_t less(int32_t value, int32_t zero) { return (uint32_t)value - (uint32_t)zero; }

TFS_INLINE int32_t high_word(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }

TFS_INLINE int32_t linear(int32_t a, int32_t b, int32_t a_gain, int32_t b_gain, int32_t offset) {
  const int32_t sum = tfs_plus(high_word(a * (1 << 24), a_gain), high_word(b * (1 << 24), b_gain));
  return saturated(tfs_plus(sum, offset) >> 21);
}

/* MUL with a right shift, whose rounding and zero point are one term. */
TFS_INLINE int32_t scaled(int32_t a, int32_t b, const pair_terms *t) {
  const int32_t twice = (int32_t)(less(a, t->a_zero) * less(b, t->b_zero) * 2);
  const int32_t high = (int32_t)(((int64_t)twice * t->factor->q31 + 0x80000000u) >> 32);
  return saturated(tfs_plus(high + (twice >> 31), t->zero) >> -t->factor->exponent);
}

TFS_INLINE int32_t finished(uint32_t value, tfs_factor factor, const pair_terms *t) {
  return tfs_plus(tfs_times((int32_t)value, factor), t->zero);
}

/* The sum or the difference, on a scale that suits both inputs. */
TFS_INLINE uint32_t total(int32_t a, int32_t b, const pair_terms *t) {
  const int32_t first = tfs_times((int32_t)(less(a, t->a_zero) << t->lift), t->factor[1]);
  const int32_t second = tfs_times((int32_t)(less(b, t->b_zero) << t->lift), t->factor[2]);
  return (uint32_t)first + (uint32_t)second * (uint32_t)t->sign;
}

TFS_INLINE int32_t sum(int32_t a, int32_t b, const pair_terms *t) {
  return finished(total(a, b, t), t->factor[0], t);
}

TFS_INLINE int32_t squared_difference(int32_t a, int32_t b, const pair_terms *t) {
  const uint32_t difference = total(a, b, t);
  return finished(difference * difference, t->factor[0], t);
}

TFS_INLINE int32_t product(int32_t a, int32_t b, const pair_terms *t) {
  return finished(less(a, t->a_zero) * less(b, t->b_zero), t->factor[0], t);
}

TFS_INLINE int32_t prelu(int32_t a, int32_t b, const pair_terms *t) {
  return a < t->a_zero ? product(a, b, t) : finished(less(a, t->a_zero), t->factor[1], t);
}

#define EACH(type, result)                        \
  do {                                            \
    const type *as = first, *bs = second;         \
    type *outputs = output;                       \
    for (uint32_t left = count; left; --left) {   \
      const type a = *as++, b = *bs++;            \
      *outputs++ = (type)(result);                \
    }                                             \
  } while (0)

/* A copy that the compiler may keep in registers, as no store of a byte can change it. */
#define WITH_TERMS(factors, statement)                       \
  do {                                                       \
    pair_terms copy = {terms[0], terms[1], terms[2], {{terms[3], terms[4]}, {0, 0}, {0, 0}}, 0, 0}; \
    const pair_terms *const t = &copy, *const all = (const pair_terms *)terms; \
    if (factors > 1) copy.factor[1] = all->factor[1];        \
    if (factors > 2) copy = *all;                            \
    statement;                                               \
  } while (0)

static void combine_int8(const pair_record *r, const int32_t *terms, void *output,
                         const void *first, const void *second, uint32_t count) {
  if (TFS_IS(PAIR_LINEAR_INT8)) {
    const int32_t a_gain = terms[0], b_gain = terms[1], offset = terms[2];
    EACH(int8_t, linear(a, b, a_gain, b_gain, offset));
  }
  else if (TFS_IS(PAIR_SCALED_INT8)) WITH_TERMS(1, EACH(int8_t, scaled(a, b, t)));
  else if (TFS_IS(PAIR_SUM_INT8)) WITH_TERMS(3, EACH(int8_t, saturated(sum(a, b, t))));
  else if (TFS_IS(PAIR_MUL_INT8)) WITH_TERMS(1, EACH(int8_t, saturated(product(a, b, t))));
  else if (TFS_IS(PAIR_PRELU_INT8)) WITH_TERMS(2, EACH(int8_t, saturated(prelu(a, b, t))));
  else if (TFS_IS(PAIR_SQUARED_DIFFERENCE_INT8))
    WITH_TERMS(3, EACH(int8_t, saturated(squared_difference(a, b, t))));
  else if (TFS_IS(PAIR_MAXIMUM_INT8)) EACH(int8_t, a > b ? a : b);
  else if (TFS_IS(PAIR_MINIMUM_INT8)) EACH(int8_t, a < b ? a : b);
}

static void combine_int16(const pair_record *r, const int32_t *terms, void *output,
                          const void *first, const void *second, uint32_t count) {
  const int32_t low = r->low.i, high = r->high.i;
  if (TFS_IS(PAIR_SUM_INT16)) WITH_TERMS(3, EACH(int16_t, tfs_bound(sum(a, b, t), low, high)));
  else if (TFS_IS(PAIR_MUL_INT16))
    WITH_TERMS(1, EACH(int16_t, tfs_bound(product(a, b, t), low, high)));
  else if (TFS_IS(PAIR_SQUARED_DIFFERENCE_INT16))
    WITH_TERMS(3, EACH(int16_t, tfs_bound(squared_difference(a, b, t), low, high)));
  else if (TFS_IS(PAIR_MAXIMUM_INT16)) EACH(int16_t, a > b ? a : b);
  else if (TFS_IS(PAIR_MINIMUM_INT16)) EACH(int16_t, a < b ? a : b);
}

static void combine_floats(const pair_record *r, void *output, const void *first,
                           const void *second, uint32_t count) {
  const float low = r->low.f, high = r->high.f;
  if (TFS_IS(PAIR_ADD_FLOAT32)) EACH(float, tfs_bound_float(a + b, low, high));
  else if (TFS_IS(PAIR_SUB_FLOAT32)) EACH(float, tfs_bound_float(a - b, low, high));
  else if (TFS_IS(PAIR_MUL_FLOAT32)) EACH(float, tfs_bound_float(a * b, low, high));
  else if (TFS_IS(PAIR_DIV_FLOAT32)) EACH(float, tfs_bound_float(a / b, low, high));
  else if (TFS_IS(PAIR_PRELU_FLOAT32)) EACH(float, a >= 0.0f ? a : a * b);
  else if (TFS_IS(PAIR_SQUARED_DIFFERENCE_FLOAT32)) EACH(float, (a - b) * (a - b));
  else if (TFS_IS(PAIR_MAXIMUM_FLOAT32)) EACH(float, a > b ? a : b);
  else if (TFS_IS(PAIR_MINIMUM_FLOAT32)) EACH(float, a < b ? a : b);
}

static void combine(const pair_record *r, const int32_t *terms, void *output, const void *first,
                    const void *second, uint32_t bytes) {
  if (element_bytes(r) == 1) combine_int8(r, terms, output, first, second, bytes);
  else if (element_bytes(r) == 2) combine_int16(r, terms, output, first, second, bytes / 2);
  else combine_floats(r, output, first, second, bytes / 4);
}

/* A short line of the thin input is repeated in a tile, so that each loop runs for long. */
static TFS_OUT_OF_LINE void broadcast(const pair_record *r, const int32_t *terms,
                                      const tfs_call *call) {
  union {
    uint8_t bytes[TILE_BYTES];
    int16_t halves[TILE_BYTES / 2];
    float floats[TILE_BYTES / 4];
  } tile;
  const uint32_t line = r->width * element_bytes(r);
  const uint8_t *thin = call->input[r->thin - 1], *full = call->input[2 - r->thin];
  uint8_t *output = call->output;
  uint32_t sharing = r->repeat - call->first % r->repeat;
  for (uint32_t rows = call->count; rows; rows -= sharing, sharing = r->repeat, thin += line) {
    const uint8_t *pattern = thin;
    uint32_t period = line;
    sharing = tfs_least(sharing, rows);
    if (sharing >= 4 && line <= TILE_BYTES / 2) {
      const uint32_t copies = tfs_least(TILE_BYTES / line, sharing);
      const tfs_runs runs = {tile.bytes, thin, copies, line, (int32_t)line, 0};
      tfs_copy_runs(&runs);
      pattern = tile.bytes, period = copies * line;
    }
    for (uint32_t left = sharing * line; left; left -= period, full += period, output += period) {
      period = tfs_least(period, left);
      combine(r, terms, output, r->thin == 1 ? pattern : full, r->thin == 1 ? full : pattern, period);
    }
  }
}

static int terms_are_sound(const pair_record *r, const int32_t *terms, uint32_t factors) {
  const pair_terms *t = (const pair_terms *)terms;
  for (uint32_t i = 0; i < factors; ++i)
    if (!tfs_is_factor(t->factor + i)) return 0;
  if (TFS_IS(PAIR_SCALED_INT8)) return t->factor->exponent < 0;
  return factors < 3 || (uint32_t)t->lift < 32;
}

const char *tfs_pair_check(const void *record, size_t bytes) {
  const pair_record *r = record;
  uint32_t words, factors;
  if (bytes < sizeof *r) return TFS_UNSOUND;
#define LOOK_UP(name, its_words, its_factors) \
  if (TFS_IS(name)) words = its_words, factors = its_factors; else
  ALL_PAIRS(LOOK_UP) return TFS_LEFT_OUT;
  if (r->thin && !(TFS_WITH(PAIR_THIN) && TFS_WITH(RUNS))) return TFS_LEFT_OUT;
  if (!TFS_WITH(CLAMP) && element_bytes(r) == 1 && tfs_is_narrow(r->low, r->high))
    return TFS_LEFT_OUT;
  const int sound = tfs_size(tfs_size(r->rows, r->width), element_bytes(r)) &&
                    (!r->thin || (r->thin <= 2 && r->repeat && r->rows % r->repeat == 0)) &&
                    (!r->older || r->older == words) && bytes == sizeof *r + 4 * (r->older + words) &&
                    terms_are_sound(r, r->terms, factors) &&
                    terms_are_sound(r, r->terms + r->older, factors);
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_pair_describe(const void *record, tfs_shape *shape) {
  const pair_record *r = record;
  tfs_describe_lines(shape, 2, r->rows, r->width * element_bytes(r), element_bytes(r));
  shape->input[1] = shape->input[0];
  if (TFS_WITH(PAIR_THIN) && r->thin) {
    shape->input[r->thin - 1].count /= r->repeat;
    shape->input[r->thin - 1].repeat = r->repeat;
  }
}

void tfs_pair_run(const void *record, const tfs_call *call) {
  const pair_record *r = record;
  const int32_t *terms = r->terms + (call->product == TFS_PRODUCT_FLOAT ? r->older : 0);
  const uint32_t bytes = call->count * r->width * element_bytes(r);
  if (TFS_WITH(PAIR_THIN) && TFS_WITH(RUNS) && r->thin)
    broadcast(r, terms, call);
  else
    combine(r, terms, call->output, call->input[0], call->input[1], bytes);
  if (TFS_WITH(CLAMP) && element_bytes(r) == 1 && tfs_is_narrow(r->low, r->high))
    tfs_clamp_bytes(call->output, call->output, bytes, r->low.i, r->high.i);
}

#endif
