/* Checks one packed layer against outputs that the converter computed. Needs no TFLM. */
#ifndef TFS_KNOWN_ANSWER_H_
#define TFS_KNOWN_ANSWER_H_

#include "../kernels/tfs.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An integer layer runs on three inputs: two that drive a row to its largest and smallest sums,
 * and noise. tflm_sparse/run/parity/stress.py makes the same three. */
typedef struct {
  int op_index;
  const uint8_t *packed;
  uint32_t packed_bytes;
  const uint8_t *signs; /* a bit for each tap and input channel, least significant first */
  uint16_t phase_y, phase_x;
  uint32_t checksum; /* of the three outputs */
} tfs_known_answer;

/* Returns NULL, or what is wrong. `memory` is 16-byte aligned; the model's arena is enough. */
const char *tfs_check_answer(const tfs_known_answer *answer, uint8_t *memory, size_t bytes);

uint8_t tfs_noise(uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
