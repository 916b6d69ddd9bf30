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
#define TFS_JOB_RECORDS 16
#define TFS_JOB_COUNT 20
#define TFS_JOB_ZERO_POINT 24
#define TFS_JOB_COLUMNS 28
#define TFS_JOB_MULTIPLIER 32
#define TFS_JOB_ROW 36
#define TFS_JOB_LANES 40

#ifndef __ASSEMBLER__

#include "tfs_decode.h"
#include "tfs_output.h"

enum { TFS_MAX_LANES = 16, TFS_MAX_TILINGS = 3 };

/* Some rows of an int8 layer times one tile: the work of a tuned loop. */
typedef struct {
  const uint8_t *stream; /* as tfs_cursor.at; the loop leaves it after its last row */
  const uint8_t *tile;
  uint8_t *output; /* of the first row and lane */
  uint32_t stride; /* bytes from one lane's output to the next */
  /* {bias << 8 | 32 + exponent, twice the multiplier} for each row, and one readable word more.
   * Exponents are -2 or less, and sums stay below 2^22 in layers of more than one pixel. */
  const uint32_t *records;
  uint32_t count; /* rows, at least one */
  int32_t zero_point;
  uint32_t columns;
  /* If not 0, every row's doubled multiplier, and a record is one word. Always 0 for a tiling of
   * several lanes. */
  uint32_t multiplier;
  uint32_t row;   /* the first one */
  uint32_t lanes; /* those to store */
  const tfs_layer *layer;
  tfs_product product;
} tfs_job;

/* tfs_tiling.traits: what its tuned loop can do. */
enum {
  TFS_PARTIAL = 1, /* honour tfs_job.lanes; a loop that cannot gets full tiles */
  TFS_ANY_ROW = 2  /* compute wide rows too */
};

/* One way to lay out and multiply a tile. */
typedef struct {
  uint8_t lanes;
  uint8_t fewest_pixels; /* with fewer left, a narrower tiling is quicker */
  uint8_t traits;
  uint8_t column_bytes;  /* a multiple of 4 unless there is one lane */
  /* Copies `columns` consecutive inputs from each lane's source. */
  void (*pack)(uint8_t *tile, const uint8_t *const *sources, uint32_t columns);
  /* Adds the entries' products to each lane's sum. Serves every encoding and every row. */
  void (*multiply)(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums);
  /* Computes whole rows of this layer's encoding, saturated to int8. May be NULL, and may do fewer
   * rows if it lowers job->count. */
  void (*tuned)(tfs_job *job);
} tfs_tiling;

/* Each lists its tilings for a layer, widest first, and returns how many. The last has one lane,
 * and its tile is the plain window, so that it can read a 1x1 layer's input in place. */
uint32_t tfs_portable_tilings(const tfs_layer *layer, tfs_tiling *tilings);
uint32_t tfs_portable_int8_tilings(const tfs_layer *layer, tfs_tiling *tilings);
uint32_t tfs_dsp_tilings(const tfs_layer *layer, tfs_tiling *tilings);

/* The one-lane tiling with no tuned loop, for any type. */
tfs_tiling tfs_pixel_tiling(const tfs_layer *layer);

/* The same for int8 on DSP and Helium cores, with a tuned loop if the build has one. */
tfs_tiling tfs_dsp_pixel_tiling(const tfs_layer *layer);

/* Computes the job's one row, which is wide, by the tuned loop of a DSP tiling of several lanes. */
void tfs_dsp_wide_row(const tfs_tiling *tiling, tfs_job *job);

/* Computes job->count rows from job->row on, by the tuned loop wherever it is exact. `output` is
 * row 0's. Leaves job->row and job->stream after them. */
void tfs_rows(const tfs_tiling *tiling, tfs_job *job, uint8_t *output);

#endif
#endif
