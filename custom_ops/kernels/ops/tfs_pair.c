/* Functions of two values, with broadcasting. tflm_sparse/ops/pairs.py is the other side. */
#include "tfs_pair.h"

#if TFS_WITH(PAIR)

#define INT8S(X)                                                                               \
  X(PAIR_LINEAR_INT8) X(PAIR_SUM_INT8) X(PAIR_SCALED_INT8) X(PAIR_MUL_INT8) X(PAIR_PRELU_INT8) \
  X(PAIR_SQUARED_DIFFERENCE_INT8) X(PAIR_MAXIMUM_INT8) X(PAIR_MINIMUM_INT8)
#define INT16S(X)                                                                            \
  X(PAIR_SUM_INT16) X(PAIR_MUL_INT16) X(PAIR_SQUARED_DIFFERENCE_INT16) X(PAIR_MAXIMUM_INT16) \
  X(PAIR_MINIMUM_INT16)
#define FLOATS(X)                                                                  \
  X(PAIR_ADD_FLOAT32) X(PAIR_SUB_FLOAT32) X(PAIR_MUL_FLOAT32) X(PAIR_DIV_FLOAT32)  \
  X(PAIR_PRELU_FLOAT32) X(PAIR_SQUARED_DIFFERENCE_FLOAT32) X(PAIR_MAXIMUM_FLOAT32) \
  X(PAIR_MINIMUM_FLOAT32)
enum { INT8S(TFS_NUMBER) INT16S(TFS_NUMBER) FLOATS(TFS_NUMBER) };

#define IS_EITHER(function) (TFS_IS(PAIR_##function##_INT8) || TFS_IS(PAIR_##function##_INT16))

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

static uint32_t element_bytes(const pair_record *r) {
  return TFS_IS_ANY(FLOATS) ? 4 : TFS_IS_ANY(INT16S) ? 2 : 1;
}

#define EACH(type, result)                      \
  do {                                          \
    const type *as = first, *bs = second;       \
    type *outputs = output;                     \
    for (uint32_t left = count; left; --left) { \
      const type a = *as++, b = *bs++;          \
      *outputs++ = (type)(result);              \
    }                                           \
  } while (0)

/* The terms are copied to `t`, which may stay in registers as no store of a byte can change it. */
#define EACH_WITH(kind, type, result)                                \
  do {                                                               \
    const tfs_##kind##_terms t = *(const tfs_##kind##_terms *)terms; \
    EACH(type, result);                                              \
  } while (0)
#define EACH_INT8(kind, result) EACH_WITH(kind, int8_t, tfs_saturated(result))
#define EACH_INT16(kind, result) EACH_WITH(kind, int16_t, tfs_bound(result, low, high))

/* Returns how many pairs the core's own loop did. */
TFS_INLINE uint32_t hooked(const pair_record *r, const int32_t *terms, void *output, const void *a,
                           const void *b, uint32_t count) {
#ifdef TFS_HOOK_LINEAR
  if (TFS_IS(PAIR_LINEAR_INT8)) return TFS_HOOK_LINEAR(output, a, b, count, terms);
#endif
#ifdef TFS_HOOK_SCALED
  if (TFS_IS(PAIR_SCALED_INT8)) return TFS_HOOK_SCALED(output, a, b, count, terms);
#endif
#ifdef TFS_HOOK_PRELU
  if (TFS_IS(PAIR_PRELU_INT8)) return TFS_HOOK_PRELU(output, a, b, count, terms);
#endif
#ifdef TFS_HOOK_MAXIMUM
  if (TFS_IS(PAIR_MAXIMUM_INT8)) return TFS_HOOK_MAXIMUM(output, a, b, count, terms);
  if (TFS_IS(PAIR_MINIMUM_INT8)) return TFS_HOOK_MINIMUM(output, a, b, count, terms);
#endif
#ifdef TFS_HOOK_SUM_INT8
  if (TFS_IS(PAIR_SUM_INT8)) return TFS_HOOK_SUM_INT8(output, a, b, count, terms);
#endif
#ifdef TFS_HOOK_SUM_INT16
  if (TFS_IS(PAIR_SUM_INT16)) return TFS_HOOK_SUM_INT16(output, a, b, count, terms, &r->low);
  if (TFS_IS(PAIR_MUL_INT16)) return TFS_HOOK_MUL_INT16(output, a, b, count, terms, &r->low);
#endif
  (void)r, (void)terms, (void)output, (void)a, (void)b, (void)count;
  return 0;
}

static void combine_int8(const pair_record *r, const int32_t *terms, void *output,
                         const void *first, const void *second, uint32_t count) {
  if (TFS_IS(PAIR_LINEAR_INT8)) EACH_INT8(linear, tfs_linear(a, b, &t));
  else if (TFS_IS(PAIR_SCALED_INT8)) EACH_INT8(scaled, tfs_scaled(a, b, &t));
  else if (TFS_IS(PAIR_SUM_INT8)) EACH_INT8(sum, tfs_sum_of(a, b, &t, 20));
  else if (TFS_IS(PAIR_MUL_INT8)) EACH_INT8(product, tfs_product_of(a, b, &t));
  else if (TFS_IS(PAIR_PRELU_INT8)) EACH_INT8(prelu, tfs_prelu(a, b, &t));
  else if (TFS_IS(PAIR_SQUARED_DIFFERENCE_INT8)) EACH_INT8(square, tfs_square_of(a, b, &t, 7));
  else if (TFS_IS(PAIR_MAXIMUM_INT8)) EACH(int8_t, a > b ? a : b);
  else if (TFS_IS(PAIR_MINIMUM_INT8)) EACH(int8_t, a < b ? a : b);
}

static void combine_int16(const pair_record *r, const int32_t *terms, void *output,
                          const void *first, const void *second, uint32_t count) {
  const int32_t low = r->low.i, high = r->high.i;
  if (TFS_IS(PAIR_SUM_INT16)) EACH_INT16(sum, tfs_sum_of(a, b, &t, 15));
  else if (TFS_IS(PAIR_MUL_INT16)) EACH_INT16(product, tfs_product_of(a, b, &t));
  else if (TFS_IS(PAIR_SQUARED_DIFFERENCE_INT16)) EACH_INT16(square, tfs_square_of(a, b, &t, 0));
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

static TFS_OUT_OF_LINE void combine(const pair_record *r, const int32_t *terms, uint8_t *output,
                                    const uint8_t *a, const uint8_t *b, uint32_t bytes) {
  if (IS_EITHER(SUM) && ((const tfs_sum_terms *)terms)->swapped) {
    const uint8_t *const other = a;
    a = b, b = other;
  }
  const uint32_t size = element_bytes(r),
                 done = hooked(r, terms, output, a, b, bytes >> size / 2) * size;
  if (done == bytes) return;
  output += done, a += done, b += done, bytes -= done;
  if (size == 1) combine_int8(r, terms, output, a, b, bytes);
  else if (size == 2) combine_int16(r, terms, output, a, b, bytes / 2);
  else combine_floats(r, output, a, b, bytes / 4);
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
      if (TFS_WITH(RUNS)) tfs_copy_runs(&runs);
      pattern = tile.bytes, period = copies * line;
    }
    for (uint32_t left = sharing * line; left; left -= period, full += period, output += period) {
      period = tfs_least(period, left);
      combine(r, terms, output, r->thin == 1 ? pattern : full, r->thin == 1 ? full : pattern,
              period);
    }
  }
}

static size_t term_bytes(const pair_record *r) {
  if (TFS_IS(PAIR_LINEAR_INT8)) return sizeof(tfs_linear_terms);
  if (TFS_IS(PAIR_SCALED_INT8)) return sizeof(tfs_scaled_terms);
  if (TFS_IS(PAIR_PRELU_INT8)) return sizeof(tfs_prelu_terms);
  if (IS_EITHER(SUM)) return sizeof(tfs_sum_terms);
  if (IS_EITHER(MUL)) return sizeof(tfs_product_terms);
  return IS_EITHER(SQUARED_DIFFERENCE) ? sizeof(tfs_square_terms) : 0;
}

static int is_fraction(const tfs_fraction *f) { return f->shift > 0 && f->shift < 32; }

static int terms_are_sound(const pair_record *r, const void *terms) {
  const tfs_prelu_terms *prelu = terms;
  const tfs_sum_terms *sum = terms;
  const tfs_square_terms *square = terms;
  if (TFS_IS(PAIR_SCALED_INT8)) return is_fraction(&((const tfs_scaled_terms *)terms)->product);
  if (TFS_IS(PAIR_PRELU_INT8))
    return is_fraction(&prelu->below.product) && is_fraction(&prelu->above);
  if (IS_EITHER(SUM)) return is_fraction(&sum->other) && is_fraction(&sum->total);
  if (IS_EITHER(MUL)) return tfs_is_factor(&((const tfs_product_terms *)terms)->product);
  return !IS_EITHER(SQUARED_DIFFERENCE) || (tfs_is_factor(&square->square.product) &&
                                            tfs_is_factor(&square->a) && tfs_is_factor(&square->b));
}

const char *tfs_pair_check(const void *record, size_t bytes) {
  const pair_record *r = record;
  if (bytes < sizeof *r) return TFS_UNSOUND;
  if (!TFS_IS_ANY(INT8S) && !TFS_IS_ANY(INT16S) && !TFS_IS_ANY(FLOATS)) return TFS_LEFT_OUT;
  if (r->thin && !(TFS_WITH(PAIR_THIN) && TFS_WITH(RUNS))) return TFS_LEFT_OUT;
  if (!TFS_WITH(CLAMP) && element_bytes(r) == 1 && tfs_is_narrow(r->low, r->high))
    return TFS_LEFT_OUT;
  const int sound = tfs_size(tfs_size(r->rows, r->width), element_bytes(r)) &&
                    (!r->thin || (r->thin <= 2 && r->repeat && r->rows % r->repeat == 0)) &&
                    (!r->older || r->older == term_bytes(r) / 4) &&
                    bytes == sizeof *r + 4 * r->older + term_bytes(r) &&
                    terms_are_sound(r, r->terms) && terms_are_sound(r, r->terms + r->older);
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
  if (TFS_WITH(PAIR_THIN) && TFS_WITH(RUNS) && r->thin) broadcast(r, terms, call);
  else combine(r, terms, call->output, call->input[0], call->input[1], bytes);
  if (TFS_WITH(CLAMP) && element_bytes(r) == 1 && tfs_is_narrow(r->low, r->high))
    tfs_clamp_bytes(call->output, call->output, bytes, r->low.i, r->high.i);
}

#endif
