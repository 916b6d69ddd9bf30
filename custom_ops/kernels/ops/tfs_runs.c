/* Copies runs of bytes. Each has its blocks of 16 copied whole. What is left goes by columns, so
 * that short runs pay for no loop of their own. */
#include "tfs_words.h"

#if TFS_WITH(RUNS)

/* Copies `unit` bytes, which are 1, 2 or 4, of each run. */
TFS_INLINE void copy_column(const tfs_runs *runs, uint32_t column, uint32_t unit) {
  const ptrdiff_t to_step = runs->to_step, from_step = runs->from_step;
  uint8_t *to = runs->to + column;
  const uint8_t *from = runs->from + column;
  for (uint32_t left = runs->count / 4; left; --left, to += 4 * to_step, from += 4 * from_step) {
    const uint32_t a = tfs_load_unit(from, unit), b = tfs_load_unit(from + from_step, unit);
    const uint32_t c = tfs_load_unit(from + 2 * from_step, unit);
    const uint32_t d = tfs_load_unit(from + 3 * from_step, unit);
    tfs_store_unit(to, a, unit), tfs_store_unit(to + to_step, b, unit);
    tfs_store_unit(to + 2 * to_step, c, unit), tfs_store_unit(to + 3 * to_step, d, unit);
  }
  for (uint32_t left = runs->count % 4; left; --left, to += to_step, from += from_step)
    tfs_store_unit(to, tfs_load_unit(from, unit), unit);
}

#ifndef TFS_HOOK_RUNS
static void copy_blocks(uint8_t *to, const uint8_t *from, uint32_t bytes) {
  for (const uint8_t *const end = from + bytes; from != end; to += 16, from += 16) {
    const uint32_t a = tfs_load_word(from), b = tfs_load_word(from + 4);
    const uint32_t c = tfs_load_word(from + 8), d = tfs_load_word(from + 12);
    tfs_store_word(to, a), tfs_store_word(to + 4, b);
    tfs_store_word(to + 8, c), tfs_store_word(to + 12, d);
  }
}

/* Copies the first bytes of each run that is long, and returns how many. */
static uint32_t copy_starts(const tfs_runs *runs, int aligned) {
  const ptrdiff_t to_step = runs->to_step, from_step = runs->from_step;
  const uint32_t count = runs->count, bytes = runs->bytes;
  const uint32_t column = aligned ? bytes / 16 * 16 : bytes > 4 ? bytes : 0;
  for (uint32_t run = 0; column && run < count; ++run) {
    uint8_t *to = runs->to + (ptrdiff_t)run * to_step;
    const uint8_t *from = runs->from + (ptrdiff_t)run * from_step;
    if (aligned) {
      copy_blocks(to, from, column);
    } else {
      for (uint32_t i = 0; i < column; ++i) to[i] = from[i];
    }
  }
  return column;
}
#endif

void tfs_copy_runs(const tfs_runs *runs) {
  const uint32_t bytes = runs->bytes;
  const uintptr_t steps = runs->count > 1 ? (uintptr_t)(runs->to_step | runs->from_step) : 0;
  const int aligned = tfs_suits_words((uintptr_t)runs->to | (uintptr_t)runs->from | steps);
#ifdef TFS_HOOK_RUNS
  uint32_t column = TFS_HOOK_RUNS(runs);
#else
  uint32_t column = copy_starts(runs, aligned);
#endif
  for (; aligned && bytes - column >= 4; column += 4) copy_column(runs, column, 4);
  for (; aligned && bytes - column >= 2; column += 2) copy_column(runs, column, 2);
  for (; column < bytes; ++column) copy_column(runs, column, 1);
}

#endif
