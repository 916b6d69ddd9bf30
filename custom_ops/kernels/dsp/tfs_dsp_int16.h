/* The hooks of ../portable/tfs_portable_int16.h with the DSP extension. */
#ifndef TFS_DSP_INT16_H_
#define TFS_DSP_INT16_H_

#define TFS_HOOK_INT16_SCALE tfs_dsp_scale16
#define TFS_HOOK_INT16_ADD tfs_dsp_int16_add
#define TFS_HOOK_INT16_PUT tfs_dsp_int16_put
#define TFS_HOOK_INT16_PUT_UNIT tfs_dsp_int16_put_unit
#define TFS_HOOK_INT16_STORE_ROWS tfs_dsp_int16_store_rows
#define TFS_HOOK_INT16_CHANNELS tfs_dsp_int16_channels

/* What tfs_dsp_int16_output.S loads: rows to finish in 32 bits, and then to saturate. */
typedef struct {
  const uint32_t *sums, *end;
  int16_t *output;
  uint32_t step;
  const uint32_t *scaler;
  int32_t shifts;      /* less a row's code, this is all but the last bit of its shift */
  uint32_t multiplier; /* every row's, doubled; 0 if each has its own */
  uint32_t is_int64;
} tfs_dsp_int16_rows;

/* Each returns the sums of the first row that needs another finish, or else the end. */
typedef const uint32_t *tfs_dsp_int16_finish(const tfs_dsp_int16_rows *rows);
tfs_dsp_int16_finish tfs_dsp_int16_signed1, tfs_dsp_int16_signed3, tfs_dsp_int16_rectified1,
    tfs_dsp_int16_rectified3;

TFS_INLINE uint32_t tfs_dsp_int16_store_rows(const uint32_t *sums, const tfs_outputs *o,
                                             uint32_t i) {
  const tfs_layer *layer = o->layer;
  const int32_t low = layer->min.i, high = layer->max.i;
  const int16_scalers s = int16_scalers_at(layer, o->row + i);
  tfs_dsp_int16_rows rows;
  if (layer->output_zero_point) return i;
  rows.sums = sums + i, rows.end = sums + o->rows;
  rows.output = (int16_t *)o->output + i, rows.step = 2 * o->step;
  rows.scaler = s.scaler;
  rows.is_int64 = layer->flags & TFS_INT64_SUMS;
  rows.shifts = int16_exponent_bias(layer) - (rows.is_int64 ? 2 : 1);
  rows.multiplier = s.multiplier_step ? 0 : *s.multiplier;
  if (!s.multiplier_step && !rows.multiplier) return i;
  tfs_dsp_int16_finish *finish = low ? tfs_dsp_int16_signed1 : tfs_dsp_int16_rectified1;
  if (TFS_WITH(TILES) && o->pixels > 1)
    finish = low ? tfs_dsp_int16_signed3 : tfs_dsp_int16_rectified3;
  const uint32_t done = (uint32_t)(finish(&rows) - rows.sums);
  if (high == INT16_MAX && (!low || low == INT16_MIN)) return i + done;
  for (uint32_t k = 0; k < o->pixels; ++k)
    for (int16_t *at = rows.output + k * o->step, *const end = at + done; at != end; ++at)
      *at = (int16_t)tfs_within(*at, low, high);
  return i + done;
}

/* Puts inputs in a unit, as columns 0, 2, 1 and 3: the order in which SXTB16 splits weights. */
TFS_INLINE void tfs_dsp_int16_put(int16_t *unit, uint32_t first, const int16_t *from,
                                  uint32_t count) {
  if (first == 0) {
    unit[0] = *from++;
    if (!--count) return;
  }
  if (first <= 1) {
    unit[2] = *from++;
    if (!--count) return;
  }
  if (first <= 2) {
    unit[1] = *from++;
    if (!--count) return;
  }
  unit[3] = *from;
}

TFS_INLINE void tfs_dsp_int16_put_unit(int16_t *unit, const int16_t *from) {
  uint32_t low, high, even;
  __asm("ldr %[low], %[first]\n\tldr %[high], %[second]\n\t"
        "pkhbt %[even], %[low], %[high], lsl #16\n\tpkhtb %[high], %[high], %[low], asr #16"
        : [low] "=&r"(low), [high] "=&r"(high), [even] "=&r"(even)
        : [first] "m"(*(const int16_t(*)[2])from), [second] "m"(*(const int16_t(*)[2])(from + 2)));
  ((tfs_word *)(void *)unit)[0] = even;
  TFS_IN_ORDER(high); /* two stores are quicker than STRD */
  ((tfs_word *)(void *)unit)[1] = high;
}

TFS_INLINE void tfs_dsp_int16_add(uint32_t *sums, const int16_t *column, int32_t weight) {
  TFS_REPEAT(i, INT16_LANES / 4) {
    uint32_t *sum = sums + 4 * i, low, high;
    __asm volatile("ldr %[low], %[first]\n\tldr %[high], %[second]\n\t"
                   "smlabb %0, %[low], %[w], %0\n\tsmlatb %1, %[low], %[w], %1\n\t"
                   "smlabb %2, %[high], %[w], %2\n\tsmlatb %3, %[high], %[w], %3"
                   : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3]), [low] "=&r"(low),
                     [high] "=&r"(high)
                   : [first] "m"(*(const int16_t(*)[2])(column + 4 * i)),
                     [second] "m"(*(const int16_t(*)[2])(column + 4 * i + 2)), [w] "r"(weight));
  }
}

#endif
