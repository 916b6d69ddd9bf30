/* The piece driver's loops in plain C. */
#include "../tfs_pieces.h"
#include "tfs_portable_int16.h"

#if TFS_WITH(DENSE)

/* A loop's shape, always a constant. `rows` go together, and share each load of an input. */
typedef struct {
  int is_float;
  uint32_t lanes, rows;
} shape;

typedef struct {
  uint32_t i[TFS_PIECE_PASS][TFS_SUM_PIXELS];
  float f[TFS_PIECE_PASS][TFS_SUM_PIXELS];
} totals;

TFS_INLINE void add_unit(totals *t, const void *inputs, const uint8_t *const *weights, shape s) {
  if (s.is_float) {
    TFS_REPEAT(i, s.rows) {
      const float weight = *(const float *)(const void *)weights[i];
      TFS_EACH_LANE(k, s.lanes) t->f[i][k] += ((const float *)inputs)[k] * weight;
    }
    return;
  }
  TFS_REPEAT(column, TFS_PIECE_INT16_UNIT) {
    int32_t weight[TFS_PIECE_PASS];
    TFS_REPEAT(i, s.rows) weight[i] = (int8_t)weights[i][column];
    TFS_REPEAT(k, s.lanes) {
      const int32_t input = ((const int16_t *)inputs)[k * TFS_PIECE_INT16_UNIT + column];
      TFS_REPEAT(i, s.rows) t->i[i][k] = int16_add_product(t->i[i][k], input, weight[i]);
    }
  }
}

TFS_INLINE void multiply(const tfs_piece *piece, shape s) {
  const uint32_t unit = s.is_float ? 1 : TFS_PIECE_INT16_UNIT;
  const uint32_t unit_bytes = unit * s.lanes * (s.is_float ? 4 : 2);
  for (uint32_t row = 0; row < piece->rows; row += s.rows) {
    const uint8_t *inputs = (const uint8_t *)piece->inputs, *weights[TFS_PIECE_PASS];
    const uint8_t *const end = inputs + (piece->columns + unit - 1) / unit * unit_bytes;
    totals t;
    TFS_REPEAT(i, s.rows) {
      weights[i] = piece->weights + (row + i) * piece->row_bytes;
      TFS_REPEAT(k, s.lanes) {
        if (s.is_float) t.f[i][k] = piece->sums->f[k * TFS_SUM_ROWS + row + i];
        if (!s.is_float) t.i[i][k] = piece->sums->i[k * TFS_SUM_ROWS + row + i];
      }
    }
    do {
      add_unit(&t, inputs, weights, s);
      TFS_REPEAT(i, s.rows) weights[i] += s.is_float ? 4 : unit;
    } while ((inputs += unit_bytes) != end);
    TFS_REPEAT(i, s.rows) {
      TFS_REPEAT(k, s.lanes) {
        if (s.is_float) piece->sums->f[k * TFS_SUM_ROWS + row + i] = t.f[i][k];
        if (!s.is_float) piece->sums->i[k * TFS_SUM_ROWS + row + i] = t.i[i][k];
      }
    }
  }
}

#define DEFINE_LOOP(name, ...)        \
  void name(const tfs_piece *piece) { \
    const shape s = {__VA_ARGS__};    \
    multiply(piece, s);               \
  }

/* Arm cores have registers for fewer rows. */
#if TFS_THUMB1
enum { PIECE_ROWS = 1, PIXEL_ROWS = 2 };
#elif defined(__arm__)
enum { PIECE_ROWS = 2, PIXEL_ROWS = 4 };
#else
enum { PIECE_ROWS = 4, PIXEL_ROWS = 4 };
#endif

#if TFS_WITH(INT16X8) && defined(TFS_PORTABLE_INT16_PIECES)
DEFINE_LOOP(tfs_portable_int16_piece, 0, TFS_PIECE_INT16_LANES, PIECE_ROWS)
DEFINE_LOOP(tfs_portable_int16_pixel, 0, 1, PIXEL_ROWS)
#endif

#if TFS_WITH(FLOAT32) && defined(TFS_PORTABLE_FLOAT_PIECES)
DEFINE_LOOP(tfs_portable_float_piece, 1, TFS_SUM_PIXELS, PIECE_ROWS)
DEFINE_LOOP(tfs_portable_float_pixel, 1, 1, PIXEL_ROWS)
#endif

#endif
