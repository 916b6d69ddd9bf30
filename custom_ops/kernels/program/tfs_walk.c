#include "tfs_walk.h"

enum { COUNT_BITS = 24, STEP_BITS = 5, LENGTH_BITS = 12 };

#define NOTHING_KEPT UINT32_MAX

void tfs_describe(const void *record, tfs_shape *shape) {
#define TFS_RECORD(number, NAME, name, source) \
  if (TFS_WITH(NAME) && tfs_kind(record) == number) tfs_##name##_describe(record, shape); else
#include "../tfs_records.def"
#undef TFS_RECORD
    shape->rows = 0;
}

void tfs_begin(tfs_walk *walk, const tfs_program *program) {
  walk->program = program;
  walk->chain = walk->next = tfs_steps(program);
  walk->command = (const uint32_t *)(const void *)(walk->next + program->steps);
  walk->commands_end = walk->command + program->commands;
  walk->whole_steps = walk->chain_steps = walk->origin[0] = 0;
  walk->repeating = NULL;
  walk->described = NULL;
}

/* Where a line starts, counted with the padding, or the operand's nearest end. */
static inline uint32_t line_start(const tfs_access *access, uint32_t line) {
  if (line <= access->pad) return 0;
  return (line - access->pad < access->count ? line - access->pad : access->count) * access->bytes;
}

static void locate(const tfs_walk *walk, const tfs_access *access, tfs_extent *extent) {
  uint32_t first = walk->first, last = first + walk->count - 1;
  if (access->repeat > 1) first /= access->repeat, last /= access->repeat;
  const uint32_t start = line_start(access, first * access->stride);
  extent->bytes = line_start(access, last * access->stride + access->reach) - start;
  extent->at = start;
}

/* Puts the `kept` bytes beside the band at the far end of the buffer, to make room for the band. */
static void roll(tfs_walk *walk, uint32_t *origin, uint32_t kept) {
  const uint32_t start = walk->output.at + (walk->backward ? walk->output.bytes : 0 - kept);
  walk->moved_from = start - *origin;
  walk->moved_to = walk->backward ? walk->step->capacity - kept : 0;
  walk->moved_bytes = kept;
  *origin = start - walk->moved_to;
}

static tfs_action band(tfs_walk *walk, uint32_t place, uint32_t count, uint32_t kept) {
  if (place >= walk->chain_steps) return TFS_DAMAGED_COMMAND;
  const tfs_step *const step = walk->step = walk->chain + place;
  const tfs_shape *const shape = &walk->shape;
  const uint32_t done = walk->done_before = walk->done[place];
  uint32_t *const origin = &walk->origin[1 + place];
  if (!count || count > step->rows - done) return TFS_DAMAGED_COMMAND;
  if (step != walk->described) tfs_describe(tfs_at(walk->program, step->record), &walk->shape);
  walk->described = step;
  walk->done[place] = done + count;
  walk->first = walk->backward ? step->rows - done - count : done;
  walk->count = count;
  locate(walk, &shape->output, &walk->output);
  if (!done && walk->backward) *origin = shape->output.count * shape->output.bytes - step->capacity;
  walk->moved_bytes = 0;
  if (TFS_WITH(ROLLS) && kept != NOTHING_KEPT) roll(walk, origin, kept);
  walk->output.at -= *origin;
  for (uint32_t i = 0; i < shape->inputs; ++i) {
    if (step->writer[i] > place) return TFS_DAMAGED_COMMAND;
    locate(walk, &shape->input[i], &walk->input[i]);
    /* Lines of padding alone lie nowhere, and may have left the buffer. */
    walk->input[i].at = walk->input[i].bytes ? walk->input[i].at - walk->origin[step->writer[i]] : 0;
  }
  return TFS_BAND_CALL;
}

/* Goes back over the commands before `command`, unless they have run often enough. */
static int repeat(tfs_walk *walk, const uint32_t *command, uint32_t count) {
  const uint32_t length = count % (1u << LENGTH_BITS);
  const uint32_t behind = walk->program->commands - (uint32_t)(walk->commands_end - command);
  if (!walk->repeating) walk->repeating = command, walk->repeats = count >> LENGTH_BITS;
  if (walk->repeating != command || !length || length > behind) return 0;
  if (walk->repeats--)
    walk->command = command - length;
  else
    walk->repeating = NULL;
  return 1;
}

tfs_action tfs_next(tfs_walk *walk) {
  uint32_t kept = NOTHING_KEPT;
  while (!walk->whole_steps) {
    if (walk->command == walk->commands_end) return TFS_END;
    const uint32_t *const command = walk->command++;
    const uint32_t kind = *command >> (COUNT_BITS + STEP_BITS);
    const uint32_t count = *command % (UINT32_C(1) << COUNT_BITS);
    if (kind <= TFS_BACKWARD) {
      const uint32_t begun = (uint32_t)(walk->next - tfs_steps(walk->program));
      if (!count || count > walk->program->steps - begun) return TFS_DAMAGED_COMMAND;
    }
    if (kind == TFS_WHOLE) {
      walk->whole_steps = count;
    } else if (!TFS_WITH(BANDS)) {
      return TFS_DAMAGED_COMMAND;
    } else if (kind == TFS_BAND) {
      return band(walk, (*command >> COUNT_BITS) % (1u << STEP_BITS), count, kept);
    } else if (TFS_WITH(ROLLS) && kind == TFS_KEEP && kept == NOTHING_KEPT) {
      kept = count;
    } else if (kind <= TFS_BACKWARD && count <= TFS_MAX_CHAIN) {
      walk->chain = walk->next;
      walk->next += count;
      walk->chain_steps = count;
      walk->backward = kind == TFS_BACKWARD;
      for (uint32_t i = 0; i < count; ++i) walk->done[i] = walk->origin[1 + i] = 0;
    } else if (kind != TFS_REPEAT || !repeat(walk, command, count)) {
      return TFS_DAMAGED_COMMAND;
    }
  }
  --walk->whole_steps;
  walk->step = walk->next++;
  return TFS_WHOLE_CALL;
}
