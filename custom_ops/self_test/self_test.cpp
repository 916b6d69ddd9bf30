#include "self_test.h"

#include "../operator/tfs_operator.h"
#include "tensorflow/lite/micro/micro_context.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_log.h"

namespace tflm_sparse {
namespace {

tfs_test* running;
bool is_in_operator;  // those of other subgraphs run inside one of the main subgraph
bool knows_product;

tfs_fill FillFor(TfLiteType type) {
  if (type == kTfLiteFloat32) return TFS_FILL_FLOATS;
  const bool is_signal = type == kTfLiteInt8 || type == kTfLiteUInt8 || type == kTfLiteInt16;
  return is_signal ? TFS_FILL_BYTES : TFS_FILL_ZEROS;
}

// Returns what kept the model from running to the end, or else what the test found.
const char* Run(MicroInterpreter& interpreter, tfs_test& test) {
  if (interpreter.AllocateTensors() != kTfLiteOk) return "AllocateTensors() failed";
  while (tfs_test_next(&test)) {
    for (size_t i = 0; i < interpreter.inputs_size(); ++i) {
      TfLiteTensor& input = *interpreter.input(i);
      tfs_test_fill(&test, input.data.data, input.bytes, FillFor(input.type));
    }
    if (interpreter.Invoke() != kTfLiteOk && !test.result.failure) return "Invoke() failed";
    for (size_t i = 0; i < interpreter.outputs_size(); ++i) {
      tfs_test_tensor(&test, interpreter.output(i)->data.data);
    }
  }
  return test.result.failure;
}

void Log(const SelfTestResult& result) {
  if (result.op_name) {
    MicroPrintf("self-test FAILED at op %d (%s): %s", result.op_index, result.op_name,
                result.failure);
  } else if (result.failure) {
    MicroPrintf("self-test FAILED: %s", result.failure);
  } else {
    MicroPrintf("self-test passed: layers %d (%s loops), outputs %d, DWT cycles %u",
                result.layers_checked, result.loops, result.outputs_checked,
                static_cast<unsigned>(result.cycles));
  }
}

}  // namespace

Status InvokeAndCompare(InvokeFunction invoke, TfLiteContext* context, TfLiteNode* node) {
  if (is_in_operator) return invoke(context, node);
  if (!knows_product) running->product = ProductOfTflm(context);
  knows_product = is_in_operator = true;
  const Status status = invoke == Registration()->invoke
                            ? InvokeWatched(context, node, &running->watcher)
                            : invoke(context, node);
  is_in_operator = false;
  for (int i = 0; status == kTfLiteOk && node->outputs && i < node->outputs->size; ++i) {
    tfs_test_tensor(running, tfs_port_tensor(GetMicroContext(context), node->outputs->data[i]).data);
  }
  return status;
}

SelfTestResult RunSelfTest(const uint8_t* model, int resource_variables, const tfs_answers& answers,
                           const MicroOpResolver& resolver, uint8_t* arena, size_t arena_bytes) {
  tfs_test test;
  tfs_test_begin(&test, &answers, arena, arena_bytes);
  if (!test.result.failure) {
    MicroAllocator* allocator = MicroAllocator::Create(arena, arena_bytes);
    MicroResourceVariables* variables =
        resource_variables ? MicroResourceVariables::Create(allocator, resource_variables) : nullptr;
    MicroInterpreter interpreter(GetModel(model), resolver, allocator, variables);
    running = &test;
    test.result.failure = Run(interpreter, test);
    running = nullptr;
    knows_product = false;
  }
  Log(test.result);
  return test.result;
}

}  // namespace tflm_sparse
