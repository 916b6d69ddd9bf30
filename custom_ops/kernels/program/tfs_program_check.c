/* The validator. Models reach devices over the air, so whatever passes here must be safe to run.
 * It proves that every call stays inside its tensors. Whether the plan keeps values apart is for the
 * converter to prove: one that does not gives wrong results, and nothing worse. */
#include "tfs_walk.h"

#define OUT_OF_BOUNDS "a step of the program reaches outside its memory"

enum {
#define TFS_RECORD(number, NAME, name, source) KIND_##NAME = number,
#include "../tfs_records.def"
#undef TFS_RECORD
  KIND_NONE = 0
};

typedef struct {
  const tfs_program *program;
  const tfs_space *tensors;
} memory;

static int holds(const memory *m, tfs_operand operand, uint32_t at, uint32_t bytes,
                 uint32_t alignment, int written) {
  const uint32_t space = tfs_space_of(operand), offset = tfs_offset_of(operand);
  if (space > m->program->tensors) return 0;
  if (written && bytes && !(space && m->tensors[space - 1].writable)) return 0;
  const uint32_t size = space ? m->tensors[space - 1].bytes : m->program->outline;
  return offset <= size && at <= size - offset && bytes <= size - offset - at &&
         !((offset + at) & (alignment - 1));
}

/* Returns what is wrong with a record, or NULL. It must be of `kind`, unless that is KIND_NONE. */
static const char *check_record(const tfs_program *program, uint32_t offset, uint32_t kind) {
  if (offset % 4 || offset < sizeof *program || offset > program->outline) return OUT_OF_BOUNDS;
  const void *const record = tfs_at(program, offset);
  const uint32_t bytes = ((const uint32_t *)record)[-1];
  if (bytes < 4 || bytes > program->outline - offset) return OUT_OF_BOUNDS;
  if (kind != KIND_NONE && tfs_kind(record) != kind) return "a step's table is damaged";
#define TFS_RECORD(number, NAME, name, source) \
  if (TFS_WITH(NAME) && tfs_kind(record) == number) return tfs_##name##_check(record, bytes);
#include "../tfs_records.def"
#undef TFS_RECORD
  return "this build lacks a kind of step; update the kernels, or export the model again";
}

/* Whether the line numbers of all `rows` can be worked out without overflow. */
static int is_countable(const tfs_access *access, uint32_t rows) {
  return access->reach <= TFS_MAX_BYTES && (!access->stride || rows <= TFS_MAX_BYTES / access->stride);
}

/* Checks what must hold however the step is called. */
static const char *check_step(const memory *m, const tfs_step *step) {
  const char *problem = check_record(m->program, step->record, KIND_NONE);
  tfs_shape shape;
  if (!problem && step->table) problem = check_record(m->program, step->table, KIND_TABLE);
  if (problem) return problem;
  tfs_describe(tfs_at(m->program, step->record), &shape);
  int sound = step->rows == shape.rows && is_countable(&shape.output, shape.rows) &&
              holds(m, step->scratch, 0, step->scratch_bytes, 4, 1) &&
              holds(m, step->output, 0, step->capacity, 1, 1);
  for (uint32_t i = 0; i < TFS_MAX_INPUTS; ++i) {
    sound &= holds(m, step->input[i], 0, 0, 1, 0);
    if (i < shape.inputs) sound &= is_countable(&shape.input[i], shape.rows);
  }
  return sound ? NULL : OUT_OF_BOUNDS;
}

static int holds_all(const memory *m, tfs_operand operand, const tfs_access *access, int written) {
  return holds(m, operand, 0, access->count * access->bytes, access->alignment, written);
}

static int whole_call_is_sound(const memory *m, const tfs_step *step) {
  tfs_shape shape;
  tfs_describe(tfs_at(m->program, step->record), &shape);
  int sound = holds_all(m, step->output, &shape.output, 1);
  for (uint32_t i = 0; i < shape.inputs; ++i)
    sound &= holds_all(m, step->input[i], &shape.input[i], 0);
  return sound;
}

static int band_call_is_sound(const memory *m, const tfs_walk *walk) {
  const tfs_step *const step = walk->step;
  const tfs_shape *const shape = &walk->shape;
  const tfs_extent *extent = &walk->output;
  int sound = (walk->count == step->rows || shape->carried_bytes <= step->scratch_bytes) &&
              holds(m, step->output, extent->at, extent->bytes, shape->output.alignment, 1);
  if (TFS_WITH(ROLLS) && walk->moved_bytes) {
    sound &= holds(m, step->output, walk->moved_from, walk->moved_bytes, 1, 1);
    sound &= holds(m, step->output, walk->moved_to, walk->moved_bytes, 1, 1);
  }
  for (uint32_t i = 0; i < shape->inputs; ++i) {
    extent = &walk->input[i];
    sound &= holds(m, step->input[i], extent->at, extent->bytes, shape->input[i].alignment, 0);
  }
  return sound;
}

static const char *check_calls(const memory *m) {
  tfs_walk walk;
  tfs_action action;
  tfs_begin(&walk, m->program);
  while ((action = tfs_next(&walk)) > TFS_END) {
    const int is_band = TFS_WITH(BANDS) && action == TFS_BAND_CALL;
    if (!(is_band ? band_call_is_sound(m, &walk) : whole_call_is_sound(m, walk.step)))
      return OUT_OF_BOUNDS;
  }
  if (action == TFS_END) return NULL;
  return TFS_WITH(ROLLS) ? "the program's commands are damaged"
                         : "this build leaves out TFS_WITH_BANDS or TFS_WITH_ROLLS";
}

const char *tfs_program_check(const void *packed, size_t bytes, const tfs_space *tensors,
                              uint32_t count) {
  if ((uintptr_t)packed % 4) return "the model is not aligned; place it on a 16-byte boundary";
  const memory m = {(const tfs_program *)packed, tensors};
  if (!tfs_is_program(packed, bytes) || m.program->magic != TFS_MAGIC) return "not a program";
  if (m.program->flags > 1) return "unknown flags; update the kernels";
  if (m.program->tensors != count || count >= TFS_MAX_SPACES)
    return "the operator's tensors are not those of its program";
  const uint64_t lists = (uint64_t)m.program->steps * sizeof(tfs_step) + 4ull * m.program->commands;
  if (m.program->outline > bytes || sizeof(tfs_program) + lists > m.program->outline)
    return "the program is cut short";
  for (uint32_t i = 0; i < m.program->steps; ++i) {
    const char *const problem = check_step(&m, tfs_steps(m.program) + i);
    if (problem) return problem;
  }
  return check_calls(&m);
}
