/* The driver for one int8 pixel whose window is the call's whole input, as in FullyConnected and
 * streaming layers. Such calls are short, so it goes straight to the one-lane tiling's loop. */
#include "tfs_loops.h"

#if TFS_WITH(INT8) && TFS_WITH(ONE_PIXEL)

/* The loop that computes every row of the layer, or NULL. */
static tfs_loop *loop_of(const tfs_layer *l) {
  int is_mine = 0;
#define TFS_TILING(TYPE, SWITCH, lanes, ...) is_mine = TFS_##TYPE == TFS_INT8 && lanes == 1;
#define TFS_LOOP(TYPE, SCHEME, SWITCH, function, traits, together, limits, files) \
  TFS_IF_COUNTS(TYPE, SWITCH, is_mine && l->scheme == TFS_##SCHEME && (limits),   \
                return (traits) & TFS_ANY_ROW || !l->wide_rows ? function : NULL;)
#include "tfs_loops.def"
  (void)l, (void)is_mine;
  return NULL;
}

int tfs_run_pixel(const tfs_layer *layer) {
  tfs_loop *const loop = loop_of(layer);
  if (!loop) return 0;
  tfs_job job;
  tfs_job_init(&job, layer);
  job.stream = tfs_stream(layer);
  job.tile = layer->input;
  job.multiplier = tfs_shared_multiplier(layer);
  job.lanes = 1;
  job.row = 0;
  do {
    job.count = layer->rows - job.row;
    job.scalers = tfs_scaler(layer, job.row);
    job.output = layer->output + job.row;
    loop(&job);
  } while ((job.row += job.count) < layer->rows);
  if (!TFS_CLAMPS_STORES && tfs_has_narrow_range(layer)) tfs_clamp(layer, (int8_t *)layer->output);
  return 1;
}

#endif
