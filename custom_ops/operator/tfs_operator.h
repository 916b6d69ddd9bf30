/* The TFLM_SPARSE operator, written once against the port interface at the end of this file.
 *
 * Its last input is a packed tensor, and it has no options. That tensor is a program over the other
 * inputs and the outputs, or a lone layer from one input to one output. The operator keeps nothing in
 * the persistent arena, so it has no Init. A lone layer keeps the index of its scratch buffer in the
 * node's user_data pointer itself.
 */
#ifndef TFS_OPERATOR_H_
#define TFS_OPERATOR_H_

#include "../kernels/program/tfs_program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A counted list, as a TfLiteIntArray holds it. */
typedef struct {
  int size;
  const int *data;
} tfs_ints;

typedef struct {
  void *context;            /* handed back to the port */
  tfs_ints inputs, outputs; /* tensor indices */
  void **user_data;         /* the address of TfLiteNode.user_data */
} tfs_node;

/* The values of TfLiteType that the operator uses. */
enum {
  TFS_TENSOR_FLOAT32 = 1,
  TFS_TENSOR_INT32 = 2,
  TFS_TENSOR_UINT8 = 3,
  TFS_TENSOR_INT64 = 4,
  TFS_TENSOR_BOOL = 6,
  TFS_TENSOR_INT16 = 7,
  TFS_TENSOR_INT8 = 9
};

/* A TfLiteEvalTensor. During Prepare, only constants have data. */
typedef struct {
  void *data;
  tfs_ints shape;
  int type;
} tfs_tensor;

/* Returns NULL if the node can run, or else a message for the port to print. */
TFS_COLD const char *tfs_prepare(const tfs_node *node);

/* Computes a node that tfs_prepare() has passed. `product` is that of the port's TFLM. Returns
 * NULL, or a message if the model's offline plan has misplaced a tensor. */
const char *tfs_invoke(const tfs_node *node, tfs_product product, tfs_watcher *watcher);

/* Each port defines these three. */

tfs_tensor tfs_port_tensor(void *context, int index);

/* Returns the index of a scratch buffer of `bytes`, or a negative number. */
int tfs_port_request_scratch(void *context, size_t bytes);

void *tfs_port_scratch(void *context, int index);

#ifdef __cplusplus
}
#endif

#endif
