// The test behind an exported model's SelfTest().
#ifndef TFLM_SPARSE_SELF_TEST_H_
#define TFLM_SPARSE_SELF_TEST_H_

#include "../tflm_sparse.h"
#include "tfs_known_answer.h"

namespace tflm_sparse {

struct SelfTestResult {
  const char* failure;  // null if the test passed
  int op_index;         // of the layer that failed, or -1
  int layers_checked;
  int outputs_checked;
  const char* loops;  // which inner loops ran: "portable", "dsp" or "helium"
  uint32_t cycles;    // of one inference, by the DWT counter; 0 if the core has none
};

// Every `step`th element of an output. Floats may differ by `tolerance`; other types are exact.
struct KnownOutput {
  const uint8_t* values;
  size_t count, step, element_bytes;
  float tolerance;
};

struct KnownModel {
  const uint8_t* data;
  int resource_variables;
  const tfs_known_answer* layers;
  int layer_count;
  uint32_t seed;  // of the noise that fills the inputs
  const KnownOutput* outputs;
  int output_count;
};

// Checks each layer alone, then the whole model, and logs the result through MicroPrintf.
SelfTestResult RunSelfTest(const KnownModel& known, const MicroOpResolver& resolver,
                           uint8_t* arena, size_t arena_bytes);

}  // namespace tflm_sparse

#endif
