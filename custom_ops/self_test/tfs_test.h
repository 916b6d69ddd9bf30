/* Holds inferences to the answers that `tflm-sparse export` computed. C99, with no TFLM names.
 *
 * A probe is a place where a tensor is compared: after each step of a program, after each operator
 * of an interpreter, and at each output of the model. An answer is a digest of that tensor, in which
 * the order of the bands does not matter. tflm_sparse/firmware/answers.py is the other side.
 */
#ifndef TFS_TEST_H_
#define TFS_TEST_H_

#include "../kernels/program/tfs_program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *failure; /* NULL if the test passed */
  int op_index;        /* the first wrong operator's index in the dense file, or -1 */
  int layers_checked;
  int outputs_checked;
  const char *loops;   /* which inner loops ran: "portable", "dsp", "helium" or "riscv" */
  uint32_t cycles;     /* one inference's cycles, by the DWT counter; 0 if the core has none */
  const char *op_name; /* that operator's name, such as "CONV_2D", or NULL */
} tfs_test_result;

/* The bits of tfs_probe.flags. */
enum {
  TFS_PROBE_KNOWN = 1,      /* it has answers */
  TFS_PROBE_FLOATS = 2,     /* they may be out in their last bits */
  TFS_PROBE_OF_PRODUCT = 4, /* they hold only under tfs_answers.product */
  TFS_PROBE_AT_END = 8,     /* the step writes all of its output in its last call */
  TFS_PROBE_STOCK = 16,
  TFS_PROBE_LAYER = 32,
  TFS_PROBE_OUTPUT = 64,
  TFS_PROBE_REFILL = 128    /* the host could not run its operator, so noise takes its place */
};

typedef struct {
  const char *op_name;
  int32_t op_index;
  uint32_t bytes, flags;
} tfs_probe;

typedef struct {
  const tfs_probe *probes; /* in the order in which an inference meets them */
  const uint32_t *digests; /* for each inference, one for each probe */
  uint32_t count, inferences;
  uint32_t seed; /* the seed of the noise that fills the inputs */
  tfs_product product;
} tfs_answers;

/* What fills an input. Indices and counts get zeros, since noise could put them out of range. */
typedef enum { TFS_FILL_ZEROS, TFS_FILL_BYTES, TFS_FILL_FLOATS } tfs_fill;

typedef struct {
  union {
    uint32_t bits;
    float value;
  } sum;
  float squares;
} tfs_digest;

typedef struct {
  tfs_watcher watcher; /* the watcher to give to tfs_program_run() */
  tfs_product product; /* that of the build under test, which the caller sets */
  tfs_test_result result;

  const tfs_answers *answers;
  const tfs_program *program; /* the running program, whose steps' probes start at `next` */
  uint32_t next, first_wrong, inferences, noise, clock;
  tfs_digest steps[32]; /* by their number, as a chain is shorter than that */
} tfs_test;

/* Fills the arena with noise, or fails the test if it is not aligned. */
void tfs_test_begin(tfs_test *test, const tfs_answers *answers, void *arena, size_t bytes);

/* Starts an inference. Returns 0 once there are no more, or the test has failed. */
int tfs_test_next(tfs_test *test);

/* Fills the inference's next input. */
void tfs_test_fill(tfs_test *test, void *input, size_t bytes, tfs_fill fill);

/* Compares, or refills, the tensor of the next probe that is no step's. */
void tfs_test_tensor(tfs_test *test, const void *data);

#ifdef __cplusplus
}
#endif

#endif
