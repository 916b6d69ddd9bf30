/* Programs: a stretch of the graph as steps over memory that the converter has laid out.
 *
 * C99, no heap, no TFLM names. Once tfs_program_check() has passed some bytes, tfs_program_run() is
 * safe on them whatever they hold. docs/programs.md describes them.
 */
#ifndef TFS_PROGRAM_H_
#define TFS_PROGRAM_H_

#include "../tfs.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TFS_PROGRAM_VERSION 2

/* Space 0 is the program itself, and the others are its tensors. */
enum { TFS_MAX_SPACES = 32 };

/* Steps, commands, records and constants follow, in that order. */
typedef struct {
  uint16_t magic;
  uint8_t version;
  uint8_t target; /* what the converter tuned for; every core runs every program */
  uint16_t tensors;
  uint16_t flags; /* 1 if the last tensor is a workspace; the device need not know */
  uint32_t steps, commands;
  uint32_t outline; /* the offset from which on the device reads nothing */
} tfs_program;

/* What the caller will provide for a tensor, at an address that is a multiple of 4. */
typedef struct {
  uint32_t bytes;
  int writable;
} tfs_space;

/* Whether a packed tensor claims to be a program, and not a layer by itself. */
static inline int tfs_is_program(const void *packed, size_t bytes) {
  return bytes >= sizeof(tfs_program) && ((const uint8_t *)packed)[2] == TFS_PROGRAM_VERSION;
}

/* Returns NULL if this build can run `packed` over `count` tensors, or else what is wrong. */
TFS_COLD const char *tfs_program_check(const void *packed, size_t bytes, const tfs_space *tensors,
                                       uint32_t count);

struct tfs_call;

/* Sees each call's output before a later call overwrites it. */
typedef struct tfs_watcher {
  void (*after_call)(struct tfs_watcher *self, const tfs_program *program, uint32_t step,
                     const struct tfs_call *call);
} tfs_watcher;

/* Runs a program. `spaces` has its address, and then each tensor's. `watcher` may be NULL. */
void tfs_program_run(uint8_t *const *spaces, tfs_product product, tfs_watcher *watcher);

#ifdef __cplusplus
}
#endif

#endif
