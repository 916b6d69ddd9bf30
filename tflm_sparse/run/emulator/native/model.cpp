// Runs an exported model, named bench_model, on the user's TFLM. Reads {arena bytes, whether to
// run} and answers {arena bytes used, stack bytes}. A run reads the inputs twice: for one span over
// the whole inference, and for a span over each operator. With SELF_TEST it runs that instead.
#include "bench_model.h"
#include "board.h"
#include "tensorflow/lite/micro/micro_interpreter.h"

using namespace tflm_sparse;

#include "operator_spans.h"

namespace {

bench_model::Resolver resolver;
MicroInterpreter* running;
struct {
  uint32_t arena_bytes, run;
} request;

void Invoke() {
  if (running->Invoke() != kTfLiteOk) board_fail("Invoke() failed");
}

[[maybe_unused]] void Run(MicroProfilerInterface* profiler) {
  MicroAllocator* allocator = MicroAllocator::Create(board_free, request.arena_bytes);
  MicroResourceVariables* variables =
      bench_model::kResourceVariables
          ? MicroResourceVariables::Create(allocator, bench_model::kResourceVariables)
          : nullptr;
  MicroInterpreter interpreter(GetModel(bench_model::kData), resolver, allocator, variables,
                               profiler);
  if (interpreter.AllocateTensors() != kTfLiteOk) board_fail("AllocateTensors() failed");
  running = &interpreter;
  for (size_t i = 0; request.run && i < interpreter.inputs_size(); ++i) {
    board_read(interpreter.input(i)->data.raw, interpreter.input(i)->bytes);
  }
  if (profiler) return Invoke();
  const uint32_t reply[] = {interpreter.arena_used_bytes(), request.run ? board_measure(Invoke) : 0};
  board_write(reply, sizeof reply);
}

}  // namespace

// TFLM's cortex_m_generic port logs through this callback; other ports log to stderr.
extern "C" __attribute__((weak)) void RegisterDebugLogCallback(void (*callback)(const char*));

int main() {
  if (RegisterDebugLogCallback) RegisterDebugLogCallback(board_print);
  board_read(&request, sizeof request);
  if (request.arena_bytes > static_cast<size_t>(board_free_end - board_free)) {
    board_fail(BOARD_TOO_LARGE "the model and its arena exceed 16 MiB");
  }
  if (bench_model::AddOps(resolver) != kTfLiteOk) board_fail("AddOps() failed");
#ifdef SELF_TEST
  const char* failure = bench_model::SelfTest(resolver, board_free, request.arena_bytes).failure;
  if (failure) board_fail(failure);
#else
  Run(nullptr);
  OperatorSpans spans;
  if (request.run) Run(&spans);
#endif
  return 0;
}
