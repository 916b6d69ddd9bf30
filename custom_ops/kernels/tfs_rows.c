/* Shares a tile's rows between the tuned loop and the general one. */
#include "tfs_tile.h"

/* Rows whose records are built at once for a layer that has one multiplier. */
enum { SPREAD_ROWS = 32 };

TFS_OUT_OF_LINE static void general_rows(const tfs_tiling *tiling, tfs_job *job) {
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
    tfs_store(job->layer, job->row + i, job->product, sums, job->lanes, job->output + i * element,
              job->stride);
  }
  job->stream = cursor.at;
}

/* Tile loops have no register for a second kind of record, so a layer's one multiplier is copied
 * beside each row's bias. May lower job->count. */
TFS_OUT_OF_LINE static void spread_rows(const tfs_tiling *tiling, tfs_job *job) {
  uint32_t records[2 * SPREAD_ROWS + 1];
  job->count = tfs_min(job->count, SPREAD_ROWS);
  for (uint32_t i = 0; i < job->count; ++i) {
    records[2 * i] = job->records[i];
    records[2 * i + 1] = job->multiplier;
  }
  records[2 * job->count] = job->multiplier = 0;
  job->records = records;
  tiling->tuned(job);
  job->records = NULL;
}

static void tuned_rows(const tfs_tiling *tiling, tfs_job *job) {
  job->records = tfs_record(job->layer, job->row);
  job->multiplier = tfs_shared_multiplier(job->layer, job->product);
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
    if (tiling->tuned && (tiling->traits & TFS_ANY_ROW || !starts_wide(job, &passed)))
      tuned_rows(tiling, job);
#if TFS_DSP && !TFS_HELIUM && TFS_WITH_TILES
    else if (tiling->tuned)
      tfs_dsp_wide_row(tiling, job);
#endif
    else
      general_rows(tiling, job);
    job->row += job->count;
    job->count = end - job->row;
  } while (job->count);
}
