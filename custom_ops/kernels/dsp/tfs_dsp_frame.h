/* The stack frames of the Arm depthwise loops. Safe to include from assembly.
 *
 * A loop has no register for a pointer to its constants. So it makes room for them on its stack,
 * and has a function in C write them there. A list names those words in order, and makes both the
 * structure for C and the offsets for assembly. Distances are in bytes.
 */
#ifndef TFS_DSP_FRAME_H_
#define TFS_DSP_FRAME_H_

#include "../tfs_config.h"

/* The words that start every frame. `row` counts from the job's first, stands one before the next
 * to compute, and moves by `direction` until it reaches `end`. `shared` is every row's multiplier,
 * or 0 if each has its own. */
#define TFS_ROW_WORDS(X) \
  X(row) X(direction) X(end) X(scalers) X(scaler_bytes) X(weights) X(shared)

#ifdef __ASSEMBLER__

#include "tfs_dsp_asm.h"

#if TFS_DSP
        .set    .Lframe, 0

/* Gives each name the next word of the frame. */
.macro WORDS names:vararg
.irp name, \names
        .set    .Lat_\name, .Lframe
        .set    .Lframe, .Lframe + 4
.endr
.endm
#define TFS_WORD(name) WORDS name;

.macro GET register, name
        ldr     \register, [sp, #.Lat_\name]
.endm

.macro PUT register, name
        str     \register, [sp, #.Lat_\name]
.endm
#endif

#else

/* Gathering words into vectors to store them takes GCC much more stack, and more time. */
#if TFS_HELIUM && !defined(__clang__)
#pragma GCC optimize("no-tree-vectorize")
#endif

#include "../tfs_loops.h"

#define TFS_FIELD(name) uint32_t name;

/* One axis of a job's image. */
typedef struct {
  int32_t start; /* the first window's first tap */
  uint32_t size, outputs, taps, stride, dilation;
  uint32_t input_step, output_step, tap_step;
} tfs_axis;

TFS_INLINE void tfs_open_axes(const tfs_depthwise_job *job, tfs_axis *y, tfs_axis *x) {
  const tfs_layer *l = job->layer;
  x->start = -l->pad_left, y->start = (int32_t)job->top * l->stride_y - l->pad_top;
  x->size = l->input_w, y->size = l->input_h;
  x->outputs = l->output_w, y->outputs = job->bottom - job->top;
  x->taps = l->kernel_w, y->taps = l->kernel_h;
  x->stride = l->stride_x, y->stride = l->stride_y;
  x->dilation = l->dilation_x, y->dilation = l->dilation_y;
  x->input_step = l->channels, y->input_step = l->channels * l->input_w;
  x->output_step = job->output_step, y->output_step = job->output_step * l->output_w;
  x->tap_step = job->tap_stride, y->tap_step = job->tap_stride * l->kernel_w;
}

/* Hides what the axes hold. Left to know, a compiler moves every field about, in much more code. */
#define TFS_KEEP_IN_MEMORY(along, across) __asm("" : "+r"(along), "+r"(across))

/* Writes the words that every frame has, for `turns` turns from the row `first` on. */
#define TFS_SET_ROWS(frame, job, first, step, turns)                                \
  do {                                                                              \
    const tfs_layer *const its = (job)->layer;                                      \
    (frame)->row = (first) - (step), (frame)->direction = (step);                   \
    (frame)->end = (first) + (turns) * (step);                                      \
    (frame)->scalers = (uintptr_t)tfs_scaler(its, (job)->row);                      \
    (frame)->scaler_bytes = 4 * tfs_scaler_words(its);                              \
    (frame)->weights = (uintptr_t)(job)->weights;                                   \
    (frame)->shared = its->flags & TFS_PER_ROW ? 0 : its->multiplier[its->product]; \
    (frame)->biases = (uintptr_t)tfs_wide_rows(its) + offsetof(tfs_wide_row, bias); \
    (frame)->output_zero_point = (uint32_t)its->output_zero_point;                  \
  } while (0)

#endif
#endif
