/* The frames of the DSP depthwise loops, which tfs_dsp_depthwise.c fills, and the macros that the
 * loops share. Safe to include from assembly. */
#ifndef TFS_DSP_DEPTHWISE_H_
#define TFS_DSP_DEPTHWISE_H_

#include "tfs_dsp_frame.h"

/* Which loops the build has. Helium needs only the plane, and that for fewer layers. */
#define TFS_DSP_STRIDE_1 (!TFS_HELIUM && TFS_WITH(DEPTHWISE_STRIDE_1))
#define TFS_DSP_STRIDE_2 (!TFS_HELIUM && TFS_WITH(DEPTHWISE_STRIDE_2))
#define TFS_DSP_QUADS (!TFS_HELIUM && TFS_WITH(DEPTHWISE_QUADS))
#define TFS_DSP_ONE_WINDOW (!TFS_HELIUM && TFS_WITH(DEPTHWISE_ONE_WINDOW))
#define TFS_DSP_PLANE (TFS_HELIUM ? TFS_WITH(DEPTHWISE_SCALAR) : TFS_WITH(DEPTHWISE_PLANE))

/* The sliding loop's frame. Addresses are the first row's. Another's lie less than one step further
 * on, so the same ends serve them all. The output of an edge that the job lacks is 0. */
#define TFS_SLIDE_FRAME(X)                                                                       \
  TFS_ROW_WORDS(X) X(tap_across) X(tap_along) X(quick_scales) X(half) X(input_along)             \
  X(output_along) X(input_across) X(channel_step) X(zero_points) X(output_zero_point) X(biases)  \
  X(steps) X(pad_before) X(pad_after) X(input) X(output) X(first_end) X(last_end) X(input_skip)  \
  X(output_skip) X(output_line) X(edges) X(before_input) X(before_output) X(after_input)         \
  X(after_output) X(edge_bytes) X(stride) X(rows) X(is_3x3_image)

/* The plane loop's frame. The weights are read from the last backwards, in `runs` of `taps`, but
 * the first run has `first_taps`. A line is copied as its first input, `first_pairs`, and then
 * whole rounds of pairs. `walk` is one less than the runs, above the distance from one run's inputs
 * to the next. A line's first block has `skipped` outputs too many, which come first. The loop's
 * own words are last. */
#define TFS_PLANE_FRAME(X)                                                                       \
  TFS_ROW_WORDS(X) X(tap_step) X(tap_skip) X(runs) X(last_run) X(run_bytes) X(first_taps)        \
  X(taps) X(biases) X(input) X(channel_step) X(input_step) X(odd_step) X(input_line) X(copy_end) \
  X(copy_first) X(copy_lines) X(pitch) X(first_pairs) X(copy_back) X(run_loop) X(walk) X(window) \
  X(output) X(blocks) X(skipped) X(lines) X(block_skip) X(window_skip) X(output_skip)            \
  X(output_step) X(output_zero_point)                                                            \
  X(bias) X(multiplier) X(scale) X(place) X(skipping) X(blocks_left) X(lines_left)
#define TFS_PLANE_PAIRS 6 /* the pairs in a round */

/* The quad loop's frame. Here `row` moves by four, and is kept between 0 and `last`. `offsets` is
 * minus the input's zero point in each half, or 0 if no window has padding. */
#define TFS_QUADS_FRAME(X)                                                                       \
  TFS_ROW_WORDS(X) X(last) X(tap_stride) X(taps) X(offsets) X(biases) X(input) X(output)         \
  X(input_step) X(tap_step) X(output_zero_point) X(pixels) X(pixels_end)

/* One pixel's window, as runs of taps. `counts` is one less than the taps of a run, above a byte
 * that counts the runs. A run with an odd number of taps is entered one tap early. */
#define TFS_QUADS_PIXEL(X) X(to) X(counts) X(from) X(taps_from) X(run_skip) X(taps_skip)

/* The one-window loop's frame. Here `row` is the first of the next four, which go downwards. Inputs
 * and weights lie alike, their taps `step` apart. */
#define TFS_WINDOW_FRAME(X) \
  TFS_ROW_WORDS(X) X(input) X(step) X(last_tap) X(output) X(biases) X(output_zero_point)

#if defined(__ASSEMBLER__) && TFS_DSP

/* Opens the frame, and calls `plan` with it and the function's own arguments. */
.macro OPEN_FRAME plan
        push    {r3-r11, lr}
        sub     sp, sp, #(.Lframe + 7) & ~7
        mov     r2, r1
        mov     r1, r0
        mov     r0, sp
        bl      \plan
.endm

.macro CLOSE_FRAME
        add     sp, sp, #(.Lframe + 7) & ~7
        pop     {r3-r11, pc}
.endm

/* Splits a scaler's first word, wide or not, into its bias and, in the low byte, its code. */
.macro SPLIT_SCALER bias, word, spare
        asrs    \bias, \word, #8
        bcc     9f
        GET     \spare, biases
        and     \word, \word, #0x7F
        ldr     \bias, [\spare, \bias, lsl #3]
9:
.endm

/* Adds four channels' inputs in r4 times their weights in r5 to r0 to r3. `offsets` is added to
 * each pair of inputs. */
.macro QUAD_TAP offsets
.irp lane, 0, 1
  .ifb \offsets
        sxtb16  r6, r4, ror #8 * \lane
  .else
        sxtab16 r6, \offsets, r4, ror #8 * \lane
  .endif
        sxtb16  r7, r5, ror #8 * \lane
        smlabb  r\lane, r6, r7, r\lane
  .if \lane
        smlatt  r3, r6, r7, r3
  .else
        smlatt  r2, r6, r7, r2
  .endif
.endr
.endm

/* Requantises any 32-bit sum. The `multiplier` is doubled, so it reads as 2^32 too small, and
 * adding the sum makes up for that. One less for a negative sum rounds the shift half away from
 * zero. The `scale` is -2^(32 + exponent), or 0 with a multiplier of 0. */
.macro MULTIPLY_SUM sum, multiplier, spare
        add     \spare, \sum, \sum, asr #31
        smmlar  \sum, \sum, \multiplier, \spare
.endm

.macro SHIFT_SUM sum, scale, zero_point, result
        smmlsr  \sum, \sum, \scale, \zero_point
        ssat    \result, #8, \sum
.endm

#endif
#endif
