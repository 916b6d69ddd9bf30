// Adds the TFLM_SPARSE operator to TensorFlow Lite for Microcontrollers, mid-2023 or later:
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

#include "kernels/tfs.h"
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

const TFLMRegistration* Registration();

// Fails if `resolver`, a MicroMutableOpResolver, is full or has the operator already.
template <typename Resolver>
Status AddOps(Resolver& resolver) {
  return resolver.AddCustom(TFS_OP_NAME, Registration());
}

}  // namespace tflm_sparse

#endif
