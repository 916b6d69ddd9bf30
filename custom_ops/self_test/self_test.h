// The test behind an exported model's SelfTest().
#ifndef TFLM_SPARSE_SELF_TEST_H_
#define TFLM_SPARSE_SELF_TEST_H_

#include "../tflm_sparse.h"
#include "tfs_test.h"

namespace tflm_sparse {

using SelfTestResult = tfs_test_result;
using InvokeFunction = decltype(OpRegistration::invoke);

// Runs an operator with `invoke`, and gives its outputs to the self-test that is running.
Status InvokeAndCompare(InvokeFunction invoke, TfLiteContext* context, TfLiteNode* node);

// Sends a registration through InvokeAndCompare(). It must be that of a resolver which is not const
// and serves only the self-test. Each registration needs a `kSlot` of its own.
template <int kSlot>
void Intercept(const OpRegistration* registration) {
  static InvokeFunction original;
  if (!registration) return;
  original = registration->invoke;
  const_cast<OpRegistration*>(registration)->invoke = [](TfLiteContext* context, TfLiteNode* node) {
    return InvokeAndCompare(original, context, node);
  };
}

// Runs the model with a resolver whose operators are all intercepted, and logs the result through
// MicroPrintf. One test may run at a time.
SelfTestResult RunSelfTest(const uint8_t* model, int resource_variables, const tfs_answers& answers,
                           const MicroOpResolver& resolver, uint8_t* arena, size_t arena_bytes);

}  // namespace tflm_sparse

#endif
