// A stand-in for the little of TFLM's interface that the firmware port uses. It runs models of our
// operator and RESHAPE. With MOVED, its names lie in tflite::micro, as TFLM's do since 2026. With
// ARDUINO_TFLM, its registrations are those of Arduino's libraries.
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

#ifdef ARDUINO_TFLM
#define REGISTRATION TfLiteRegistration
#define CUSTOM_REGISTRATION TfLiteRegistration
#else
#define REGISTRATION TFLMRegistration
#define CUSTOM_REGISTRATION const TFLMRegistration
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
struct REGISTRATION {
  TfLiteStatus (*prepare)(TfLiteContext*, TfLiteNode*);
  TfLiteStatus (*invoke)(TfLiteContext*, TfLiteNode*);
};
GLOBAL_END

namespace tflite {
struct Model;
enum BuiltinOperator { BuiltinOperator_RESHAPE = 22 };
inline const Model* GetModel(const void* data) { return static_cast<const Model*>(data); }
namespace micro {
inline REGISTRATION RegisterOp(decltype(nullptr), decltype(REGISTRATION::prepare) prepare,
                                   decltype(REGISTRATION::invoke) invoke) {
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

TfLiteStatus Reshape(TfLiteContext* context, TfLiteNode* node);

struct MicroOpResolver {
  const REGISTRATION* FindOp(const char*) const { return &custom; }
  const REGISTRATION* FindOp(BuiltinOperator) const { return &reshape; }
  REGISTRATION custom, reshape;
};
template <unsigned kSlots>
struct MicroMutableOpResolver : MicroOpResolver {
  TfLiteStatus AddCustom(const char*, CUSTOM_REGISTRATION* registration) {
    custom = *registration;
    return kTfLiteOk;
  }
  TfLiteStatus AddReshape() {
    reshape = {nullptr, Reshape};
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
  TfLiteTensor tensors[32];
};
inline MicroContext* GetMicroContext(TfLiteContext* context) {
  return static_cast<MicroContext*>(context);
}

class MicroInterpreter : MicroContext {
 public:
  MicroInterpreter(const Model* model, const MicroOpResolver& resolver, MicroAllocator* memory,
                   MicroResourceVariables* = nullptr, MicroProfilerInterface* profiler = nullptr);
  TfLiteStatus AllocateTensors();
  TfLiteStatus Invoke();
  size_t inputs_size() const { return static_cast<size_t>(inputs_->size); }
  size_t outputs_size() const { return static_cast<size_t>(outputs_->size); }
  TfLiteTensor* input(size_t i) { return &tensors[inputs_->data[i]]; }
  TfLiteTensor* output(size_t i) { return &tensors[outputs_->data[i]]; }
  size_t arena_used_bytes() const { return static_cast<size_t>(allocator->next - allocator->start); }

 private:
  const Model* model_;
  const MicroOpResolver& resolver_;
  MicroProfilerInterface* profiler_;
  const TfLiteIntArray *inputs_, *outputs_;
  TfLiteNode nodes_[8];
  const REGISTRATION* ops_[8];
  int count_;
};
TFLITE_END
