/* The contract between the drivers, which walk pixels, and a core, which multiplies tiles.
 *
 * A tile holds the input windows of a few output pixels, its lanes, transposed: everything that one
 * column of the weights multiplies lies together. One decoded weight then serves every lane.
 */
#ifndef TFS_TILE_H_
#define TFS_TILE_H_

/* Offsets into tfs_job on 32-bit cores, for assembly. */
#define TFS_JOB_STREAM 0
#define TFS_JOB_TILE 4
#define TFS_JOB_OUTPUT 8
#define TFS_JOB_STRIDE 12
#define TFS_JOB_SCALERS 16
#define TFS_JOB_COUNT 20
#define TFS_JOB_ZERO_POINT 24
#define TFS_JOB_COLUMNS 28
#define TFS_JOB_MULTIPLIER 32
#define TFS_JOB_ROW 36
#define TFS_JOB_LANES 40
#define TFS_JOB_FINISH 44
#define TFS_JOB_LOW 48
#define TFS_JOB_HIGH 52

/* tfs_job.finish: what a loop does with its sums, beyond scaling them and saturating to int8. With
 * none of these the zero point is -128, so negative results all saturate however they round. */
#define TFS_ROUND_NEGATIVES 128
#define TFS_CLAMP 256     /* to `low` and `high`; only if TFS_CLAMPS_STORES */
#define TFS_KEEP_SUMS 512 /* only for a loop that its own tiling's `wide_row` calls */

/* Whether the build has the general loop, and the tuned loops' way with wide rows. */
#define TFS_HAS_GENERAL_ROWS (TFS_WITH(GENERAL_ROWS) || !TFS_WITH(TILES))

#ifndef __ASSEMBLER__

#include "tfs_decode.h"
#include "tfs_output.h"

enum { TFS_MAX_LANES = 16, TFS_MAX_TILINGS = 3 };

/* Some rows of an int8 layer times one tile: the work of a tuned loop. */
typedef struct {
  const uint8_t *stream; /* as tfs_cursor.at; the loop leaves it after its last row */
  const uint8_t *tile;
  uint8_t *output; /* the first row's output in the first lane */
  uint32_t stride; /* bytes from one lane's output to the next */
  /* {bias << 8 | 32 + exponent, twice the multiplier} for each row, and one readable word more.
   * Exponents are -2 or less, and sums stay below 2^22 in layers of more than one pixel. */
  const uint32_t *scalers;
  uint32_t count; /* rows, at least one */
  int32_t zero_point;
  uint32_t columns;
  /* If not 0, every row's doubled multiplier, and a scaler is one word. Always 0 for a tiling of
   * several lanes. */
  uint32_t multiplier;
  uint32_t row;   /* the first row */
  uint32_t lanes; /* the lanes to store */
  uint32_t finish;
  int32_t low, high;
  const tfs_layer *layer;
} tfs_job;

#if UINTPTR_MAX == UINT32_MAX
TFS_ASSERT_AT(tfs_job, stream, TFS_JOB_STREAM);
TFS_ASSERT_AT(tfs_job, tile, TFS_JOB_TILE);
TFS_ASSERT_AT(tfs_job, output, TFS_JOB_OUTPUT);
TFS_ASSERT_AT(tfs_job, stride, TFS_JOB_STRIDE);
TFS_ASSERT_AT(tfs_job, scalers, TFS_JOB_SCALERS);
TFS_ASSERT_AT(tfs_job, count, TFS_JOB_COUNT);
TFS_ASSERT_AT(tfs_job, zero_point, TFS_JOB_ZERO_POINT);
TFS_ASSERT_AT(tfs_job, columns, TFS_JOB_COLUMNS);
TFS_ASSERT_AT(tfs_job, multiplier, TFS_JOB_MULTIPLIER);
TFS_ASSERT_AT(tfs_job, row, TFS_JOB_ROW);
TFS_ASSERT_AT(tfs_job, lanes, TFS_JOB_LANES);
TFS_ASSERT_AT(tfs_job, finish, TFS_JOB_FINISH);
TFS_ASSERT_AT(tfs_job, low, TFS_JOB_LOW);
TFS_ASSERT_AT(tfs_job, high, TFS_JOB_HIGH);
/* Loops read a tfs_entries as a count and then pairs of words, and a tfs_sum as two words. */
TFS_ASSERT_AT(tfs_entries, entry, 4);
TFS_ASSERT_AT(tfs_entry, weight, 4);
typedef char tfs_pairs_have_grown[sizeof(tfs_entry) == 8 && sizeof(tfs_sum) == 8 ? 1 : -1];
#endif

/* Fills in what is the same for every job of a call. */
TFS_INLINE void tfs_job_init(tfs_job *job, const tfs_layer *layer) {
  job->layer = layer;
  job->columns = layer->columns;
  job->stride = layer->rows * tfs_element_bytes(layer);
  job->zero_point = layer->output_zero_point;
  job->low = layer->min.i, job->high = layer->max.i;
  job->finish = job->zero_point == INT8_MIN ? 0 : TFS_ROUND_NEGATIVES;
  if (!TFS_CLAMPS_STORES || !tfs_has_narrow_range(layer)) return;
  job->finish = job->low < job->zero_point ? TFS_CLAMP | TFS_ROUND_NEGATIVES : TFS_CLAMP;
}

/* tfs_tiling.traits: what its tuned loop can do. */
enum {
  TFS_PARTIAL = 1, /* honour tfs_job.lanes; a loop that cannot gets full tiles */
  TFS_ANY_ROW = 2  /* compute wide rows too */
};

typedef struct tfs_tiling tfs_tiling;

/* Copies `columns` consecutive inputs from each lane's source. */
typedef void tfs_gather_function(uint8_t *tile, const uint8_t *const *sources, uint32_t columns);
/* Adds the entries' products to each lane's sum. Serves every scheme and every row. */
typedef void tfs_multiply_function(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums);
/* Computes whole rows of one scheme. It may do fewer, if it lowers job->count. */
typedef void tfs_loop(tfs_job *job);
typedef void tfs_rows_function(const tfs_tiling *tiling, tfs_job *job);

/* One way to lay out and multiply a tile: a row of tfs_loops.def, with the loop that it takes.
 * With one lane the tile is the plain window, so a pointwise layer's input can be read in place. */
struct tfs_tiling {
  uint8_t lanes;
  uint8_t fewest_pixels; /* with fewer left, a tiling of fewer lanes is quicker */
  uint8_t column_bytes;  /* a multiple of 4 unless there is one lane */
  uint8_t traits;
  tfs_gather_function *gather;
  tfs_multiply_function *multiply;
  tfs_rows_function *wide_row; /* computes a job of one row that the tuned loop cannot */
  tfs_loop *tuned;             /* may be NULL */
};

/* Computes any rows, through the decoder and tiling->multiply. */
tfs_rows_function tfs_general_rows;

/* Computes job->count rows from job->row on, by the tuned loop wherever it is exact. `output` is
 * row 0's. Leaves job->row and job->stream after them. */
void tfs_rows(const tfs_tiling *tiling, tfs_job *job, uint8_t *output);

#endif
#endif
