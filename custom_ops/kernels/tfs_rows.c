/* Shares a tile's rows between the tuned loop and the general one. */
#include "tfs_tile.h"

/* Rows whose records are built at once for a layer that has one multiplier. */
enum { SPREAD_ROWS = 32 };

static void general_rows(const tfs_tiling *tiling, tfs_job *job) {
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
static void spread_rows(const tfs_tiling *tiling, tfs_job *job, uint32_t multiplier) {
  uint32_t records[2 * SPREAD_ROWS + 1];
  job->count = tfs_min(job->count, SPREAD_ROWS);
  for (uint32_t i = 0; i < job->count; ++i) {
    records[2 * i] = job->records[i];
    records[2 * i + 1] = multiplier;
  }
  records[2 * job->count] = 0;
  job->records = records;
  tiling->tuned(job);
  job->records = NULL;
}

static void tuned_rows(const tfs_tiling *tiling, tfs_job *job) {
  const tfs_layer *layer = job->layer;
  const uint32_t multiplier = layer->multiplier[job->product] | 0x80000000u;
  job->records = tfs_record(layer, job->row);
  job->multiplier = 0;
  if (!(layer->flags & TFS_PER_ROW)) {
    if (tiling->lanes > 1) {
      spread_rows(tiling, job, multiplier);
      return;
    }
    job->multiplier = multiplier;
  }
  tiling->tuned(job);
}

void tfs_rows(const tfs_tiling *tiling, tfs_job *job, uint8_t *output) {
  const tfs_wide_row *wide = tfs_wide_rows(job->layer), *last = wide + job->layer->wide_rows;
  const uint32_t end = job->row + job->count;
  for (; job->row < end; job->row += job->count) {
    job->output = output + job->row * tfs_element_bytes(job->layer);
    job->count = end - job->row;
    if (!tiling->tuned) {
      general_rows(tiling, job);
      continue;
    }
    while (wide < last && wide->row < job->row) ++wide;
    if (wide < last && wide->row == job->row) {
      job->count = 1;
      general_rows(tiling, job);
    } else {
      if (wide < last) job->count = tfs_min(job->count, wide->row - job->row);
      tuned_rows(tiling, job);
    }
  }
}
