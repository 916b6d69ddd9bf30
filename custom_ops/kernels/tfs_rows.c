/* Shares a tile's rows between the tuned loop and the general one. */
#include "tfs_tile.h"

/* Rows whose scalers are built at once for a layer that has one multiplier. */
enum { SPREAD_ROWS = 32 };

TFS_OUT_OF_LINE void tfs_general_rows(const tfs_tiling *tiling, tfs_job *job) {
  const uint32_t element = tfs_element_bytes(job->layer);
  tfs_cursor cursor;
  tfs_entries entries;
  tfs_sum sums[TFS_MAX_LANES];
  tfs_open(&cursor, job->layer, job->stream, job->row);
  for (uint32_t i = 0; i < job->count; ++i) {
    tfs_progress progress;
    for (uint32_t lane = 0; lane < tiling->lanes; ++lane) sums[lane].i = 0;
    do {
      progress = tfs_decode(&cursor, &entries);
      tiling->multiply(&entries, job->tile, sums);
    } while (progress == TFS_ROW_GOES_ON);
    tfs_store(job->layer, job->row + i, sums, job->lanes, job->output + i * element,
              job->stride);
  }
  job->stream = cursor.at;
}

/* Tile loops have no register for a second kind of scaler, so a layer's one multiplier is copied
 * beside each row's bias. May lower job->count. */
TFS_OUT_OF_LINE static void spread_rows(const tfs_tiling *tiling, tfs_job *job) {
  uint32_t scalers[2 * SPREAD_ROWS + 1];
  job->count = tfs_min(job->count, SPREAD_ROWS);
  for (uint32_t i = 0; i < job->count; ++i) {
    scalers[2 * i] = job->scalers[i];
    scalers[2 * i + 1] = job->multiplier;
  }
  scalers[2 * job->count] = job->multiplier = 0;
  job->scalers = scalers;
  tiling->tuned(job);
  job->scalers = NULL;
}

static void tuned_rows(const tfs_tiling *tiling, tfs_job *job) {
  job->scalers = tfs_scaler(job->layer, job->row);
  job->multiplier = tfs_shared_multiplier(job->layer);
  if (tfs_is_int8(job->layer) && job->multiplier && tiling->lanes > 1)
    spread_rows(tiling, job);
  else
    tiling->tuned(job);
}

/* Whether the job's first row is wide. Cuts the job down to that row, or to those before the next
 * wide one. `passed` counts the wide rows that lie behind. */
static int starts_wide(tfs_job *job, uint32_t *passed) {
  for (; *passed < job->layer->wide_rows; ++*passed) {
    const uint32_t row = tfs_wide_rows(job->layer)[*passed].row;
    if (row < job->row) continue;
    job->count = row == job->row ? 1 : tfs_min(job->count, row - job->row);
    return row == job->row;
  }
  return 0;
}

void tfs_rows(const tfs_tiling *tiling, tfs_job *job, uint8_t *output) {
  const uint32_t end = job->row + job->count;
  uint32_t passed = 0;
  do {
    job->output = output + job->row * tfs_element_bytes(job->layer);
    if (!TFS_HAS_GENERAL_ROWS ||
        (tiling->tuned && (tiling->traits & TFS_ANY_ROW || !starts_wide(job, &passed))))
      tuned_rows(tiling, job);
    else
      (tiling->tuned ? tiling->wide_row : tfs_general_rows)(tiling, job);
    job->row += job->count;
    job->count = end - job->row;
  } while (job->count);
}
