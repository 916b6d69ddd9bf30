// Adds the TFLM_SPARSE operator to TensorFlow Lite for Microcontrollers, early 2023 or later:
//
//   tflite::MicroMutableOpResolver<3> resolver;  // one slot is ours
//   resolver.AddReshape();
//   resolver.AddSoftmax();
//   tflm_sparse::AddOps(resolver);
//
// Compile this library with the defines of your TFLM build. TF_LITE_STATIC_MEMORY changes TFLM's
// structs, so nothing here defines it.
#ifndef TFLM_SPARSE_H_
#define TFLM_SPARSE_H_

#include "kernels/program/tfs_program.h"
#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

namespace tflite {
namespace micro {}
}  // namespace tflite

namespace tflm_sparse {

// TFLM moved its names from the global namespace and `tflite` into `tflite::micro` in 2026.
// Unqualified, they are found on either side of that move.
using namespace ::tflite;
using namespace ::tflite::micro;

using Status = TfLiteStatus;

// TFLMRegistration, or TfLiteRegistration in a TFLM from before mid-2023, as Arduino's are.
template <typename T>
T PointeeOf(const T*);
const MicroOpResolver& AnyResolver();
using OpRegistration = decltype(PointeeOf(AnyResolver().FindOp(TFS_OP_NAME)));

OpRegistration* Registration();

// Adds our operator. Fails if `resolver`, a MicroMutableOpResolver, is full or has it already.
template <typename Resolver>
Status AddOps(Resolver& resolver) {
  return resolver.AddCustom(TFS_OP_NAME, Registration());
}

// These serve the self-test: how this TFLM multiplies scales, and Invoke with a watcher.
tfs_product ProductOfTflm(TfLiteContext* context);
Status InvokeWatched(TfLiteContext* context, TfLiteNode* node, tfs_watcher* watcher);

}  // namespace tflm_sparse

#endif
