/* Tiles whose words hold two lanes each, so that one multiplication gives two products.
 *
 * A word is the even lane's input less 2^16 times the odd lane's. Two products of int8 values add up
 * to a range of under 2^16, so the sum of two words' products still splits into its lanes. Only its
 * upper lane is split off, and the lower one is recovered once, at the end of the row.
 */
#ifndef TFS_RISCV_TILE_H_
#define TFS_RISCV_TILE_H_

#include "../portable/tfs_portable.h"

enum { TFS_RISCV_WORDS = 4 };

/* Two lanes' sums, with the bias as the row's scaler has it. They may wrap. */
typedef struct {
  uint32_t both; /* the even lane's, less 2^16 times the odd one's */
  uint32_t odd;
} tfs_riscv_pair;

typedef struct {
  tfs_riscv_pair pair[TFS_RISCV_WORDS];
} tfs_riscv_sums;

/* Finishes the job's rows from `first` up to `end`, whose sums are given, in its 4 or 8 lanes. */
void tfs_riscv_store(const tfs_job *job, const tfs_riscv_sums *sums, uint32_t first, uint32_t end);

#endif
