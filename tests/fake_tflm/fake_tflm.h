// A stand-in for the little of TFLM's interface that the firmware port uses. It runs models of
// custom operators alone. With MOVED, its names lie in tflite::micro, as TFLM's do since 2026.
#pragma once
#include <stddef.h>
#include <stdint.h>

void MicroPrintf(const char* format, ...);

#ifdef MOVED
#define GLOBAL_BEGIN namespace tflite { namespace micro {
#define GLOBAL_END } }
#define TFLITE_BEGIN GLOBAL_BEGIN
#define TFLITE_END GLOBAL_END
#else
#define GLOBAL_BEGIN
#define GLOBAL_END
#define TFLITE_BEGIN namespace tflite {
#define TFLITE_END }
#endif

GLOBAL_BEGIN
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
enum TfLiteType { kTfLiteFloat32 = 1, kTfLiteUInt8 = 3, kTfLiteInt16 = 7, kTfLiteInt8 = 9 };
enum TfLiteFusedActivation { kTfLiteActNone };
struct TfLiteIntArray { int size; int data[]; };
union TfLitePtrUnion { void* data; char* raw; uint8_t* uint8; float* f; };
struct TfLiteTensor {
  TfLitePtrUnion data;
  const TfLiteIntArray* dims;
  TfLiteType type;
  size_t bytes;
  struct { float scale; } params;
};
using TfLiteEvalTensor = TfLiteTensor;
struct TfLiteNode { const TfLiteIntArray *inputs, *outputs; void* user_data; };
struct TfLiteContext {};
struct TFLMRegistration {
  TfLiteStatus (*prepare)(TfLiteContext*, TfLiteNode*);
  TfLiteStatus (*invoke)(TfLiteContext*, TfLiteNode*);
};
GLOBAL_END

namespace tflite {
struct Model;
inline const Model* GetModel(const void* data) { return static_cast<const Model*>(data); }
namespace micro {
inline TFLMRegistration RegisterOp(decltype(nullptr), decltype(TFLMRegistration::prepare) prepare,
                                   decltype(TFLMRegistration::invoke) invoke) {
  return {prepare, invoke};
}
}  // namespace micro
}  // namespace tflite

TFLITE_BEGIN
struct OpDataFullyConnected { int32_t output_multiplier; };
TfLiteStatus CalculateOpDataFullyConnected(TfLiteContext*, TfLiteFusedActivation, TfLiteType,
                                           const TfLiteTensor* input, const TfLiteTensor* filter,
                                           const TfLiteTensor* bias, TfLiteTensor* output,
                                           OpDataFullyConnected* data);

struct MicroOpResolver { TFLMRegistration custom; };
template <unsigned kSlots>
struct MicroMutableOpResolver : MicroOpResolver {
  TfLiteStatus AddCustom(const char*, const TFLMRegistration* registration) {
    custom = *registration;
    return kTfLiteOk;
  }
};

struct MicroAllocator {
  static MicroAllocator* Create(uint8_t* arena, size_t bytes);
  uint8_t* Allocate(size_t bytes);
  uint8_t *start, *next, *end;
};
struct MicroResourceVariables {
  static MicroResourceVariables* Create(MicroAllocator*, int) { return nullptr; }
};
struct MicroProfilerInterface {
  virtual uint32_t BeginEvent(const char* tag) = 0;
  virtual void EndEvent(uint32_t handle) = 0;
};

struct MicroContext : TfLiteContext {
  TfLiteEvalTensor* GetEvalTensor(int index) { return &tensors[index]; }
  TfLiteStatus RequestScratchBufferInArena(size_t bytes, int* index);
  void* GetScratchBuffer(int index) { return allocator->start + index; }
  MicroAllocator* allocator;
  TfLiteTensor tensors[16];
};
inline MicroContext* GetMicroContext(TfLiteContext* context) {
  return static_cast<MicroContext*>(context);
}

class MicroInterpreter : MicroContext {
 public:
  MicroInterpreter(const Model* model, const MicroOpResolver& resolver, MicroAllocator* memory,
                   MicroResourceVariables*, MicroProfilerInterface* profiler = nullptr);
  TfLiteStatus AllocateTensors();
  TfLiteStatus Invoke();
  size_t inputs_size() const { return 1; }
  TfLiteTensor* input(size_t) { return &tensors[nodes_[0].inputs->data[0]]; }
  TfLiteTensor* output(size_t) { return &tensors[nodes_[count_ - 1].outputs->data[0]]; }
  size_t arena_used_bytes() const { return static_cast<size_t>(allocator->next - allocator->start); }

 private:
  const Model* model_;
  TFLMRegistration op_;
  MicroProfilerInterface* profiler_;
  TfLiteNode nodes_[8];
  int count_;
};
TFLITE_END
