// A profiler that makes each operator of the main subgraph a span. Include it where TFLM's names are
// in scope.
#ifndef OPERATOR_SPANS_H_
#define OPERATOR_SPANS_H_

#include "board.h"

// TFLM reports no events if it was built with TF_LITE_STRIP_ERROR_STRINGS.
class OperatorSpans : public MicroProfilerInterface {
 public:
  uint32_t BeginEvent(const char*) override {
    if (depth_++ == 0) board_begin();
    return 0;
  }
  void EndEvent(uint32_t) override {
    if (--depth_ == 0) board_end(), ++count;
  }

  uint32_t count = 0;

 private:
  int depth_ = 0;
};

#endif
