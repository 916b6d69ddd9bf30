/* Turns a program's commands into calls. The validator and the runner share it, so what was checked
 * is what runs. */
#ifndef TFS_WALK_H_
#define TFS_WALK_H_

#include "../tfs_record.h"
#include "tfs_program.h"

enum { TFS_MAX_CHAIN = 31, TFS_OFFSET_BITS = 27 };

/* A space's number above an offset into it. */
typedef uint32_t tfs_operand;

static inline uint32_t tfs_space_of(tfs_operand operand) { return operand >> TFS_OFFSET_BITS; }

static inline uint32_t tfs_offset_of(tfs_operand operand) {
  return operand & ((UINT32_C(1) << TFS_OFFSET_BITS) - 1);
}

typedef struct {
  uint32_t record; /* its offset in the program; the word before it is its length */
  uint32_t table;  /* the offset of a table to apply to whatever the step writes, or 0 */
  uint32_t rows;
  uint32_t capacity; /* the size of the output's buffer, which rolls if the output is larger */
  tfs_operand scratch;
  uint32_t scratch_bytes;
  tfs_operand output, input[TFS_MAX_INPUTS];
  /* For an input that a step of the same chain writes, 1 plus that step's place in the chain. */
  uint8_t writer[TFS_MAX_INPUTS];
} tfs_step;

/* A command is one of these in its top 3 bits, a step of the chain in the next 5, and a count. */
enum {
  TFS_WHOLE,    /* run the next `count` steps, each in one call */
  TFS_FORWARD,  /* the next `count` steps are a chain, and take their rows from the first on */
  TFS_BACKWARD, /* the same, from the last */
  TFS_BAND,     /* run the step's next `count` rows */
  TFS_KEEP,     /* before the next band, roll its buffer so that only `count` bytes stay */
  TFS_REPEAT    /* the last `count % 4096` commands, `count / 4096` times more */
};

/* Bytes from an operand's address on. */
typedef struct {
  uint32_t at, bytes;
} tfs_extent;

typedef struct {
  const tfs_program *program;
  const uint32_t *command, *commands_end;
  const tfs_step *chain, *next;
  uint32_t whole_steps, chain_steps, backward;
  const uint32_t *repeating;
  uint32_t repeats;
  uint32_t done[TFS_MAX_CHAIN];
  /* The place in the output that each buffer's first byte has, by `writer`. */
  uint32_t origin[1 + TFS_MAX_CHAIN];

  /* What tfs_next() found. A whole call sets only `step`. */
  const tfs_step *step;
  uint32_t first, count, done_before;
  const tfs_step *described;
  tfs_shape shape; /* the shape of `described` */
  tfs_extent output, input[TFS_MAX_INPUTS];
  uint32_t moved_from, moved_to, moved_bytes; /* in the output's buffer, before the call */
} tfs_walk;

typedef enum { TFS_DAMAGED_COMMAND, TFS_END, TFS_WHOLE_CALL, TFS_BAND_CALL } tfs_action;

static inline const tfs_step *tfs_steps(const tfs_program *program) {
  return (const tfs_step *)(const void *)(program + 1);
}

static inline const void *tfs_at(const tfs_program *program, uint32_t offset) {
  return (const uint8_t *)program + offset;
}

static inline uint32_t tfs_kind(const void *record) { return *(const uint16_t *)record; }

void tfs_begin(tfs_walk *walk, const tfs_program *program);

/* Finds what to do next. The steps' records must be sound; the commands need not be. */
tfs_action tfs_next(tfs_walk *walk);

void tfs_describe(const void *record, tfs_shape *shape);

#endif
