#include "../ops/tfs_ops.h"
#include "tfs_walk.h"

static uint8_t *address(uint8_t *const *spaces, tfs_operand operand) {
  return spaces[tfs_space_of(operand)] + tfs_offset_of(operand);
}

static void run(const void *record, const tfs_call *call) {
#define TFS_RECORD(number, NAME, name, source) \
  if (TFS_WITH(NAME) && tfs_kind(record) == number) tfs_##name##_run(record, call); else
#include "../tfs_records.def"
#undef TFS_RECORD
    (void)call;
}

void tfs_program_run(uint8_t *const *spaces, tfs_product product, tfs_watcher *watcher) {
  const tfs_program *const program = (const tfs_program *)(const void *)spaces[0];
  tfs_walk walk;
  tfs_call call;
  call.product = product;
  tfs_begin(&walk, program);
  for (tfs_action action; (action = tfs_next(&walk)) > TFS_END;) {
    const tfs_step *const step = walk.step;
    uint8_t *output = address(spaces, step->output);
    uint32_t written = step->capacity;
    if (TFS_WITH(BANDS) && action == TFS_BAND_CALL) {
      if (TFS_WITH(ROLLS) && walk.moved_bytes)
        tfs_move(output + walk.moved_to, output + walk.moved_from, walk.moved_bytes);
      for (uint32_t i = 0; i < walk.shape.inputs; ++i)
        call.input[i] = address(spaces, step->input[i]) + walk.input[i].at;
      output += walk.output.at;
      written = walk.output.bytes;
      call.first = walk.first;
      call.count = walk.count;
      call.done = walk.done_before;
    } else {
      for (uint32_t i = 0; i < TFS_MAX_INPUTS; ++i) call.input[i] = address(spaces, step->input[i]);
      call.first = call.done = 0;
      call.count = step->rows;
    }
    call.output = output;
    call.scratch = address(spaces, step->scratch);
    call.scratch_bytes = step->scratch_bytes;
    run(tfs_at(program, step->record), &call);
    if (TFS_WITH(TABLE) && step->table)
      tfs_table_apply(tfs_at(program, step->table), output, written);
    if (watcher) watcher->after_call(watcher, program, (uint32_t)(step - tfs_steps(program)), &call);
  }
}
