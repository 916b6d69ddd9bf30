#include "self_test.h"

#include <string.h>

#include "../kernels/tfs_config.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_log.h"

namespace tflm_sparse {
namespace {

// Starts the DWT's counter and reads it, where the core has one and this code may touch it.
uint32_t Cycles() {
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && __ARM_ARCH_ISA_THUMB == 2
  volatile uint32_t* const demcr = reinterpret_cast<volatile uint32_t*>(0xE000EDFC);
  volatile uint32_t* const dwt = reinterpret_cast<volatile uint32_t*>(0xE0001000);
  enum { kControl, kCount, kLock = 0xFB0 / 4 };
  enum { kUnprivileged = 1, kEnable = 1, kTrace = 1 << 24, kNoCounter = 1 << 25 };
  uint32_t mode;
  __asm__ volatile("mrs %0, control" : "=r"(mode));
  if (mode & kUnprivileged) return 0;
  *demcr = *demcr | kTrace;
  if (dwt[kControl] & kNoCounter) return 0;
  dwt[kLock] = 0xC5ACCE55;  // the M7 ignores writes until it is unlocked
  dwt[kControl] = dwt[kControl] | kEnable;
  return dwt[kCount];
#else
  return 0;
#endif
}

// Noise for what holds signals, and zeros for the rest, which may be indices.
void Fill(TfLiteTensor& input, uint32_t seed) {
  const bool is_signal =
      input.type == kTfLiteInt8 || input.type == kTfLiteUInt8 || input.type == kTfLiteInt16;
  for (uint32_t i = 0; i < input.bytes; ++i) {
    input.data.uint8[i] = is_signal ? tfs_noise(seed + i) : 0;
  }
  for (uint32_t i = 0; input.type == kTfLiteFloat32 && i < input.bytes / sizeof(float); ++i) {
    input.data.f[i] = static_cast<float>(tfs_noise(seed + i) - 128) / 128;
  }
}

bool Matches(const TfLiteTensor& output, const KnownOutput& known) {
  for (size_t i = 0; i < known.count; ++i) {
    const uint8_t* expected = known.values + i * known.element_bytes;
    const uint8_t* actual = output.data.uint8 + i * known.step * known.element_bytes;
    if (memcmp(expected, actual, known.element_bytes) == 0) continue;
    if (output.type != kTfLiteFloat32) return false;
    float value;
    memcpy(&value, expected, sizeof value);
    const float error = output.data.f[i * known.step] - value;
    if (!(-known.tolerance <= error && error <= known.tolerance)) return false;
  }
  return true;
}

const char* Check(const KnownModel& known, const MicroOpResolver& resolver, uint8_t* arena,
                  size_t arena_bytes, SelfTestResult& result) {
  if (reinterpret_cast<uintptr_t>(arena) % 16) return "the arena is not 16-byte aligned";
  for (; result.layers_checked < known.layer_count; ++result.layers_checked) {
    const tfs_known_answer& layer = known.layers[result.layers_checked];
    if (const char* fault = tfs_check_answer(&layer, arena, arena_bytes)) {
      result.op_index = layer.op_index;
      return fault;
    }
  }

  MicroAllocator* allocator = MicroAllocator::Create(arena, arena_bytes);
  MicroResourceVariables* variables =
      known.resource_variables ? MicroResourceVariables::Create(allocator, known.resource_variables)
                               : nullptr;
  MicroInterpreter interpreter(GetModel(known.data), resolver, allocator, variables);
  if (interpreter.AllocateTensors() != kTfLiteOk) return "AllocateTensors() failed";
  for (size_t i = 0; i < interpreter.inputs_size(); ++i) Fill(*interpreter.input(i), known.seed);
  const uint32_t start = Cycles();
  if (interpreter.Invoke() != kTfLiteOk) return "Invoke() failed";
  result.cycles = Cycles() - start;
  for (int& i = result.outputs_checked; i < known.output_count; ++i) {
    if (!Matches(*interpreter.output(static_cast<size_t>(i)), known.outputs[i])) {
      return "the model's output differs from the known answer";
    }
  }
  return nullptr;
}

}  // namespace

SelfTestResult RunSelfTest(const KnownModel& known, const MicroOpResolver& resolver,
                           uint8_t* arena, size_t arena_bytes) {
  SelfTestResult result = {nullptr, -1, 0, 0, TFS_LOOPS, 0};
  result.failure = Check(known, resolver, arena, arena_bytes, result);
  if (result.op_index >= 0) {
    MicroPrintf("self-test FAILED at op %d: %s", result.op_index, result.failure);
  } else if (result.failure) {
    MicroPrintf("self-test FAILED: %s", result.failure);
  } else {
    MicroPrintf("self-test passed: layers %d (%s loops), outputs %d, DWT cycles %u",
                result.layers_checked, result.loops, result.outputs_checked,
                static_cast<unsigned>(result.cycles));
  }
  return result;
}

}  // namespace tflm_sparse
