/* The tilings of tfs_riscv_tile.h. Each function is specialised by its constant `words`. */
#include "tfs_riscv_tile.h"

#if TFS_RISCV && TFS_WITH(INT8) && TFS_WITH(TILES)

enum {
  BLOCK_ROWS = 16,  /* the rows whose sums are finished together */
  LIFT = 0x7F80,    /* keeps the lower lane of two products from borrowing, and from carrying */
  MASK_BITS = 32
};

typedef const uint32_t *column;

TFS_INLINE void begin(tfs_riscv_sums *s, uint32_t scaler, uint32_t words) {
  const uint32_t bias = (uint32_t)((int32_t)scaler >> 8), both = bias - (bias << 16);
  TFS_REPEAT(i, words) s->pair[i].both = both, s->pair[i].odd = bias;
}

TFS_INLINE void end(const tfs_riscv_sums *s, tfs_riscv_sums *to, uint32_t words) {
  TFS_REPEAT(i, words) to->pair[i].both = s->pair[i].both, to->pair[i].odd = s->pair[i].odd;
}

/* Adds the products of one word or of two. */
TFS_INLINE void add(tfs_riscv_pair *pair, uint32_t products) {
  TFS_IN_ORDER(products);
  pair->both += products;
  TFS_IN_ORDER(pair->both);
  pair->odd -= (uint32_t)((int32_t)(products + LIFT) >> 16);
  TFS_IN_ORDER(pair->odd);
}

TFS_INLINE uint32_t weight_at(const uint8_t *at) { return (uint32_t)(int8_t)*at; }

TFS_INLINE void add_one(tfs_riscv_sums *s, column a, uint32_t weight, uint32_t words) {
  TFS_REPEAT(i, words) add(&s->pair[i], a[i] * weight);
}

TFS_INLINE void add_two(tfs_riscv_sums *s, column a, uint32_t first, column b, uint32_t second,
                        uint32_t words) {
  TFS_REPEAT(i, words) add(&s->pair[i], a[i] * first + b[i] * second);
}

/* Each walk sums the row at `at`, and returns the next one. */

TFS_INLINE const uint8_t *walk_csr(tfs_riscv_sums *s, const uint8_t *at, column next, uint32_t bits,
                                   uint32_t words) {
  const uint32_t count = take_count(&at), pair_bytes = 2 + bits / 4;
  if (count % 2) {
    next += (at[0] & (bits == 4 ? 15u : 255u)) * words;
    add_one(s, next, weight_at(at + 1), words);
    next += words, at += 2;
  }
  for (const uint8_t *const last = at + count / 2 * pair_bytes; at != last; at += pair_bytes) {
    const column a = next + (bits == 4 ? at[0] & 15u : at[0]) * words;
    next = a + (bits == 4 ? at[0] >> 4 : at[2]) * words;
    TFS_IN_ORDER(next);
    add_two(s, a, weight_at(at + 1), next + words, weight_at(at + pair_bytes - 1), words);
    next += 2 * words;
  }
  return at;
}

TFS_INLINE const uint8_t *walk_bitmap(tfs_riscv_sums *s, const uint8_t *at, column tile,
                                      uint32_t columns, uint32_t words) {
  for (; columns; columns -= tfs_min(columns, MASK_BITS), tile += MASK_BITS * words) {
    uint32_t mask = tfs_load32(at); /* a short one may run into the packed tensor's slack */
    if (columns < MASK_BITS) mask &= (1u << columns) - 1;
    at += columns < MASK_BITS ? (columns + 7) / 8 : 4;
    for (; mask; mask &= mask - 1, at += 2) {
      const column a = tile + tfs_lowest_bit(mask) * words;
      if (!(mask &= mask - 1)) {
        add_one(s, a, weight_at(at++), words);
        break;
      }
      add_two(s, a, weight_at(at), tile + tfs_lowest_bit(mask) * words, weight_at(at + 1), words);
    }
  }
  return at;
}

/* Adds one column or two to each of two dense rows, which share the loads of the tile. */
TFS_INLINE void add_dense(tfs_riscv_sums *s, column tile, const uint8_t *upper,
                          const uint8_t *lower, uint32_t columns, uint32_t words) {
  const uint32_t weights[2][2] = {{weight_at(upper), columns > 1 ? weight_at(upper + 1) : 0},
                                  {weight_at(lower), columns > 1 ? weight_at(lower + 1) : 0}};
  TFS_REPEAT(i, words) {
    const uint32_t a = tile[i], b = columns > 1 ? tile[words + i] : 0;
    TFS_REPEAT(row, 2) add(&s[row].pair[i], a * weights[row][0] + b * weights[row][1]);
  }
}

/* Sums the dense rows at `upper` and `lower`. It has every register to itself. */
TFS_INLINE void sum_dense(const tfs_job *job, const uint8_t *upper, const uint8_t *lower,
                          const uint32_t *scaler, tfs_riscv_sums *sums, uint32_t words) {
  column tile = (column)(const void *)job->tile;
  const uint8_t *const last = upper + job->columns;
  tfs_riscv_sums s[2];
  begin(&s[0], scaler[0], words);
  begin(&s[1], scaler[2], words);
  for (const uint8_t *const odd = upper + job->columns % 4; upper != odd; ++upper, ++lower)
    add_dense(s, tile, upper, lower, 1, words), tile += words;
  for (; upper != last; upper += 4, lower += 4, tile += 4 * words)
    TFS_REPEAT(i, 2) add_dense(s, tile + 2 * i * words, upper + 2 * i, lower + 2 * i, 2, words);
  TFS_REPEAT(row, 2) end(&s[row], &sums[row], words);
}

TFS_INLINE void run_rows(tfs_job *job, uint32_t scheme, uint32_t words) {
  const column tile = (column)(const void *)job->tile;
  const uint32_t *scaler = job->scalers, columns = job->columns;
  const uint8_t *at = job->stream;
  tfs_riscv_sums block[BLOCK_ROWS];
  for (uint32_t first = 0, rows; first < job->count; first += rows) {
    rows = tfs_min(job->count - first, BLOCK_ROWS);
    for (tfs_riscv_sums *sums = block; sums < block + rows; ++sums, scaler += 2) {
      tfs_riscv_sums s;
      if (scheme == TFS_DENSE) {
        /* A last odd row is summed twice, and the word after its scaler can be read. */
        const uint8_t *const lower = sums + 1 < block + rows ? at + columns : at;
        sum_dense(job, at, lower, scaler, sums++, words);
        at = lower + columns, scaler += 2;
        continue;
      }
      begin(&s, *scaler, words);
      at = scheme == TFS_BITMAP ? walk_bitmap(&s, at, tile, columns, words)
                                : walk_csr(&s, at, tile, scheme == TFS_CSR4 ? 4 : 8, words);
      end(&s, sums, words);
    }
    tfs_riscv_store(job, block, first, first + rows);
  }
  job->stream = at;
}

TFS_INLINE void gather_column(uint32_t *tile, const uint8_t *const *sources, uint32_t i,
                              uint32_t words) {
  TFS_REPEAT(k, words) {
    uint32_t word = weight_at(sources[2 * k] + i) - (weight_at(sources[2 * k + 1] + i) << 16);
    TFS_IN_ORDER(word);
    tile[i * words + k] = word;
  }
}

TFS_INLINE void gather(void *to, const uint8_t *const *from, uint32_t columns, uint32_t words) {
  uint32_t *tile = (uint32_t *)to, *const last = tile + columns * words;
  const uint8_t *sources[2 * TFS_RISCV_WORDS];
  TFS_REPEAT(k, 2 * words) sources[k] = from[k];
  for (uint32_t *const whole = last - columns % 4 * words; tile != whole; tile += 4 * words) {
    TFS_REPEAT(i, 4) gather_column(tile, sources, i, words);
    TFS_REPEAT(k, 2 * words) sources[k] += 4;
  }
  for (; tile != last; tile += words) {
    gather_column(tile, sources, 0, words);
    TFS_REPEAT(k, 2 * words) ++sources[k];
  }
}

TFS_INLINE void multiply(const tfs_entries *entries, const void *tile, tfs_sum *totals,
                         uint32_t words) {
  for (uint32_t i = 0; i < words; ++i) {
    tfs_riscv_pair pair = {0, 0};
    for (const tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e)
      add(&pair, ((column)tile)[e->column * words + i] * (uint32_t)e->weight);
    totals[2 * i].i += (int32_t)(pair.both + (pair.odd << 16));
    totals[2 * i + 1].i += (int32_t)pair.odd;
  }
}

#define DEFINE_LOOP(SCHEME, scheme, lanes)                                  \
  void tfs_riscv_##scheme##_tile##lanes(tfs_job *job) {                     \
    if (TFS_WITH(SCHEME##_TILE)) run_rows(job, TFS_##SCHEME, lanes / 2);    \
  }

#define DEFINE_TILING(lanes)                                                                       \
  void tfs_riscv_gather##lanes(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {   \
    gather(tile, sources, columns, lanes / 2);                                                     \
  }                                                                                                \
  void tfs_riscv_multiply##lanes(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) { \
    multiply(entries, tile, sums, lanes / 2);                                                      \
  }                                                                                                \
  DEFINE_LOOP(DENSE, dense, lanes)                                                                 \
  DEFINE_LOOP(CSR4, csr4, lanes)                                                                   \
  DEFINE_LOOP(CSR8, csr8, lanes)                                                                   \
  DEFINE_LOOP(BITMAP, bitmap, lanes)

DEFINE_TILING(8)
DEFINE_TILING(4)

#endif
