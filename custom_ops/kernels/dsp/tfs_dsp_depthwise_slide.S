/* 3x3 depthwise at stride 1 or 2, a row at a time.
 *
 * The row's weights stay in registers, and its window slides along each line of outputs, so that an
 * input is loaded once a line. A line runs along either axis of the image, and the three inputs
 * across it are a column.
 *
 * A column's first two inputs are packed as a pair for SMLAD, and the third goes by itself. Each
 * column adds to every window that it is part of, and completes the oldest. A line at an edge has
 * the pair alone.
 *
 * A row takes one of two sets of loops:
 *   quick  The weights and the bias are scaled up so as to leave a shift of QUICK_SHIFT, which SSAT
 *          does. They take rectified rows with the usual exponents, where input and output advance
 *          by the same step.
 *   full   They take the others.
 *
 * The quick loops are unrolled so far that a row's whole path still fits a flash cache of 1 KB.
 */
#include "tfs_dsp_depthwise.h"

#if TFS_DSP && (TFS_DSP_STRIDE_1 || TFS_DSP_STRIDE_2)

pair    .req    r0
third   .req    r1
spare   .req    r2
input   .req    r3
across  .req    r4
output  .req    r5
older   .req    r6      /* the sums of the windows that are open */
newer   .req    r7
pairs0  .req    r8      /* the weights of the pair, in each of a window's columns */
pairs1  .req    r9
pairs2  .req    r10
thirds  .req    r11     /* the third input's, in the first two columns; at an edge, the bias */
last    .req    r12     /* that of the last column, above the input's step */
held    .req    lr      /* the multiplier (quick), or the output's step (full) */

#define QUICK_SHIFT 11
#define SMALLEST_QUICK_SCALE 2

        TFS_SLIDE_FRAME(TFS_WORD)
        WORDS   quick_open, quick_edge, full_open, full_edge, edge
        WORDS   quick_entry, quick_edge_entry, full_entry
        WORDS   bias, offset, scale, kept_thirds
        WORDS   line_end        /* where `output` stands after the line's steps */

/* ---- Columns ---- */

/* `also` names a word to load into `spare`, at an edge. */
.macro LOAD_COLUMN edge, also
        ldrsb   pair, [input]
.if \edge
        ldrsb   third, [input, across]
.ifnb \also
        GET     spare, \also
.endif
        uxtah   input, input, last
        pkhbt   pair, pair, third, lsl #16
.else
        ldrsb   spare, [input, across]
        ldrsb   third, [input, across, lsl #1]
        uxtah   input, input, last
        pkhbt   pair, pair, spare, lsl #16
.endif
.endm

/* Adds the column to a window, as its first, second or third. */
.macro FIRST edge, sum, one=third
.if \edge
        smlad   \sum, pair, pairs0, thirds
.else
        smlad   \sum, pair, pairs0, newer
        smlabb  \sum, \one, thirds, \sum
.endif
.endm

.macro SECOND edge, sum, from
        smlad   \sum, pair, pairs1, \from
.if !\edge
        smlabt  \sum, third, thirds, \sum
.endif
.endm

.macro THIRD edge, sum, one=third
        smlad   \sum, pair, pairs2, older
.if !\edge
        smlabt  \sum, \one, last, \sum
.endif
.endm

/* ---- Outputs ---- */

/* `spare` holds the word `offset`. For a quick row that is the rounding and the zero point, and for
 * a full one the multiplier. */
.macro STORE quick, sum, free
.if \quick
        smmla   \sum, \sum, held, spare
        ssat    \sum, #8, \sum, asr #QUICK_SHIFT
.else
        MULTIPLY_SUM \sum, spare, \free
        GET     spare, scale
        GET     \free, output_zero_point
        SHIFT_SUM \sum, spare, \free, \sum
.endif
        strb    \sum, [output]
.endm

/* One output at stride 1. The pair and the third input take turns, so that the bias and the offset
 * each find a free register in a burst of loads. The three sums move on through the registers. */
.macro STEP_1 quick, edge
.if \edge
        LOAD_COLUMN 1, offset
        THIRD   1, third
        SECOND  1, older, newer
        FIRST   1, newer
        STORE   \quick, third, pair
.else
        GET     spare, bias
        ldrsb   pair, [input]
        ldrsb   third, [input, across]
        pkhbt   pair, pair, third, lsl #16
        smlad   third, pair, pairs2, older
        smlad   older, pair, pairs1, newer
        smlad   newer, pair, pairs0, spare
        GET     spare, offset
        ldrsb   pair, [input, across, lsl #1]
        uxtah   input, input, last
        smlabt  older, pair, thirds, older
        smlabb  newer, pair, thirds, newer
        smlabt  pair, pair, last, third
        STORE   \quick, pair, third
.endif
.endm

/* One output at stride 2, where a window's last column is the next one's first. */
.macro STEP_2 quick, edge
        LOAD_COLUMN \edge
        SECOND  \edge, older, newer
.if \edge
        LOAD_COLUMN 1, offset
.else
        GET     newer, bias
        LOAD_COLUMN 0
.endif
        THIRD   \edge, older
        FIRST   \edge, newer
.if !\edge
        GET     spare, offset
.endif
        STORE   \quick, older, third
.endm

/* ---- Lines ---- */

/* A line jumps into the unrolled steps, at the word `entry`, so as to end with a whole round. */
.macro ENTER name, entry
.ifb \entry
        b       .L\name\()_steps
.else
        GET     pc, \entry
.endif
.endm

/* Runs the middle lines, or one at an edge. An output whose last column is padding comes after a
 * line's steps. */
.macro LINES name, stride, quick, edge, unroll, entry
        .set    .L\name\()_unroll, \unroll
.L\name\()_steps:
.rept \unroll
        STEP_\stride \quick, \edge
.if \quick
        uxtah   output, output, last
.else
        add     output, output, held
.endif
.endr
        .set    .L\name\()_step_bytes, (. - .L\name\()_steps) / \unroll
        GET     pair, line_end
        cmp     output, pair
        blo     .L\name\()_steps
        GET     third, pad_after
.if \stride == 2
        cbz     third, 1f
        LOAD_COLUMN \edge
        SECOND  \edge, older, newer
.endif
        GET     pair, zero_points
        GET     spare, offset
.if \stride == 1
        cbz     third, 1f
.endif
        THIRD   \edge, older, pair
        STORE   \quick, older, third
1:
.if \edge
        b       .Ledge_done
.else
        GET     pair, last_end
        GET     third, input_skip
        GET     spare, output_line
        GET     older, output_skip
        cmp     output, pair
        bhs     .Ledges
        add     input, input, third
        add     spare, spare, output
        PUT     spare, line_end
        add     output, output, older
.endif
.L\name\()_open:
        GET     spare, pad_before
        GET     pair, zero_points
.if !\edge
        GET     newer, bias
.endif
.if \stride == 1
        cbz     spare, 3f
        FIRST   \edge, older, pair
2:      LOAD_COLUMN \edge
        SECOND  \edge, older, older
        FIRST   \edge, newer
        ENTER   \name, \entry
3:      LOAD_COLUMN \edge
        FIRST   \edge, older
        b       2b
.else
        cbnz    spare, 3f
        LOAD_COLUMN \edge
2:      FIRST   \edge, newer
        ENTER   \name, \entry
3:      mov     third, pair
        b       2b
.endif
.endm

/* Sets the word `entry` for lines of r0 + 1 steps. */
.macro SET_ENTRY name, entry
.if .L\name\()_unroll & (.L\name\()_unroll - 1)
        movs    r3, #.L\name\()_unroll
        udiv    r2, r0, r3
        mls     r2, r2, r3, r0
.else
        and     r2, r0, #.L\name\()_unroll - 1
.endif
        adr.w   r4, .L\name\()_steps + (.L\name\()_unroll - 1) * .L\name\()_step_bytes + 1
        movs    r3, #.L\name\()_step_bytes
        mls     r4, r2, r3, r4
        PUT     r4, \entry
.endm

.macro SET_LOOPS stride
        GET     r0, steps
        adr.w   r2, .Lquick\stride\()_open + 1
        adr.w   r3, .Lquick_edge\stride\()_open + 1
        adr.w   r4, .Lfull\stride\()_open + 1
        adr.w   r5, .Lfull_edge\stride\()_open + 1
        subs    r0, r0, #1
        add     r1, sp, #.Lat_quick_open
        stm     r1!, {r2-r5}
        SET_ENTRY quick\stride, quick_entry
.if \stride == 1
        SET_ENTRY quick_edge1, quick_edge_entry
        SET_ENTRY full1, full_entry
.endif
.endm

/* ---- A whole image of 3x3 ---- */

/* Lines of three would be mostly overhead. Instead the nine inputs, less the zero point, stay in
 * registers, and each output adds only the taps that lie inside. The sum is in r4. */

/* A column (its pair, and its third in a half of `one`) times a column of weights, on `line`. */
.macro IMAGE_TAPS line, two, one, half, weights, weight, weight_half
.if \line == 0
        smlabt  r4, \two, \weights, r4
        smlat\weight_half r4, \two, \weight, r4
.elseif \line == 1
        smlad   r4, \two, \weights, r4
        smla\half\weight_half r4, \one, \weight, r4
.else
        smlatb  r4, \two, \weights, r4
        smla\half\()t r4, \one, \weights, r4
.endif
.endm

/* `place` is the column's in the window, which it may miss. */
.macro IMAGE_COLUMN line, place, two, one, half
.if \place == 0
        IMAGE_TAPS \line, \two, \one, \half, pairs0, thirds, b
.elseif \place == 1
        IMAGE_TAPS \line, \two, \one, \half, pairs1, thirds, t
.elseif \place == 2
        IMAGE_TAPS \line, \two, \one, \half, pairs2, last, t
.endif
.endm

/* `output` starts at the middle line. */
.macro IMAGE
        LOAD_COLUMN 0
        ldrsb   r6, [input]
        ldrsb   r2, [input, across]
        ldrsb   r7, [input, across, lsl #1]
        uxtah   input, input, last
        pkhbt   r2, r6, r2, lsl #16
        pkhbt   r1, r1, r7, lsl #16
        sub     output, output, across
        ldrsb   r6, [input]
        ldrsb   r7, [input, across, lsl #1]
        ldrsb   r3, [input, across]
        pkhbt   r6, r6, r3, lsl #16
        GET     r3, zero_points
        GET     r4, bias
.irp inputs, r0, r1, r2, r6, r7
        ssub16  \inputs, \inputs, r3
.endr
.irp weights, pairs0, pairs1, pairs2, thirds
        smlad   r4, r3, \weights, r4
.endr
        smlabt  r4, r3, last, r4
        PUT     r4, bias
        GET     r3, offset
.irp line, 0, 1, 2
.irp x, 0, 1, 2
        GET     r4, bias
        IMAGE_COLUMN \line, (1 - \x), r0, r1, b
        IMAGE_COLUMN \line, (2 - \x), r2, r1, t
        IMAGE_COLUMN \line, (3 - \x), r6, r7, b
        smmla   r4, r4, held, r3
        ssat    r4, #8, r4, asr #QUICK_SHIFT
        strb    r4, [output]
        uxtah   output, output, last
.endr
.endr
.endm

/* ---- Rows ---- */

/* Loads a column of weights from the address in `one`, which the third replaces. */
.macro LOAD_WEIGHTS two, second, one
        ldrsb   \two, [\one]
        ldrsb   \second, [\one, r7]
        ldrsb   \one, [\one, r7, lsl #1]
.endm

/* Scales them by 2^r2, and packs the pair. */
.macro SCALE_WEIGHTS two, second, one
        lsl     \two, \two, r2
        lsls    \second, \second, r2
        lsls    \one, \one, r2
        pkhbt   \two, \two, \second, lsl #16
.endm

/* Loads the words of the edge `which`, with the zero points in r0 and the bias in r7. */
.macro GET_EDGE which
        GET     r0, zero_points
        GET     r1, row
        GET     r2, channel_step
        GET     input, \which\()_input
        GET     output, \which\()_output
        GET     r6, edge_bytes
        GET     r7, bias
        GET     across, input_across
.endm

/* The lines come first, since the rows need their sizes. */
        .section .text.tfs_dsp_depthwise_slide, "0x20000006", %progbits
        .type   tfs_dsp_slide_lines, %function
        .thumb_func
tfs_dsp_slide_lines:
#if TFS_DSP_STRIDE_1
        LINES   full1, 1, 0, 0, 2, full_entry
        LINES   full_edge1, 1, 0, 1, 1
        LINES   quick1, 1, 1, 0, 5, quick_entry
        LINES   quick_edge1, 1, 1, 1, 3, quick_edge_entry
#endif
#if TFS_DSP_STRIDE_2
        LINES   full2, 2, 0, 0, 1
        LINES   full_edge2, 2, 0, 1, 1
        LINES   quick2, 2, 1, 0, 4, quick_entry
        LINES   quick_edge2, 2, 1, 1, 1
#endif
        END_FUNCTION tfs_dsp_slide_lines

        FUNCTION tfs_dsp_depthwise_slide
        OPEN_FRAME tfs_dsp_plan_slide
#if TFS_DSP_STRIDE_2
#if TFS_DSP_STRIDE_1
        GET     r0, stride
        cmp     r0, #1
        beq     1f
#endif
        SET_LOOPS 2
        b       .Lrow
#endif
#if TFS_DSP_STRIDE_1
1:      SET_LOOPS 1
#if TFS_WITH(DEPTHWISE_IMAGE)
        GET     r0, is_3x3_image
        cbz     r0, .Lrow
        adr.w   r0, .Limage + 1
        PUT     r0, quick_open
#endif
        b       .Lrow
#endif

.Ledges:
        GET     r0, edges
        cmp     r0, #0
        bne     .Lafter
.Lrow:
        ldm     sp, {r0-r10, r12}
        add     r0, r0, r1
        mla     r3, r0, r4, r3
        cmp     r0, r2
        beq     .Ldone
        lsrs    r2, r4, #3              /* 1 if each row has its own multiplier */
        ldr     r1, [r3]
        ldr     held, [r3, #4]
        GET     r11, quick_open
        GET     r4, quick_edge
        PUT     r0, row
        add     r5, r5, r0
        mla     held, held, r2, r6
        uxtb    r2, r1
        subs    r2, r2, #32 - QUICK_SHIFT - 1 + SMALLEST_QUICK_SCALE
        cmp     r2, r9
        bhs     .Lfull_row
        lsr     held, held, #1
        /* The offset rounds both of TFLM's steps: 2^(scale - 2) + (zero point + 1/2) << shift. */
        movs    r3, #1
        lsls    r3, r3, r2
        add     r3, r3, r10
        adds    r2, r2, #SMALLEST_QUICK_SCALE
        asrs    r1, r1, #8
.Lscaled:                               /* r1 is the bias, r2 the scale and r3 the offset */
        PUT     r4, edge
        PUT     r3, offset
        add     r4, r5, r8
        add     r6, r4, r8
        lsls    r1, r1, r2
        PUT     r1, bias
        LOAD_WEIGHTS pairs0, r0, r5
        LOAD_WEIGHTS pairs1, r1, r4
        LOAD_WEIGHTS pairs2, r3, r6
        mov     r7, r11
        SCALE_WEIGHTS pairs0, r0, r5
        SCALE_WEIGHTS pairs1, r1, r4
        SCALE_WEIGHTS pairs2, r3, r6
        pkhbt   thirds, r5, r4, lsl #16
        pkhbt   last, last, r6, lsl #16

        GET     r0, row
        GET     r1, channel_step
        GET     r2, first_end
        GET     input, input
        GET     across, input_across
        GET     output, output
        PUT     r2, line_end
        cbz     output, .Lafter
        mla     input, r0, r1, input
        add     output, output, r0
        bx      r7

        /* At the edge after the middle, the third of each column's weights meets padding. */
.Lafter:
        PUT     thirds, kept_thirds
        GET_EDGE after
        cbz     output, .Lbefore
        smlad   r7, r0, thirds, r7
        smlabt  thirds, r0, last, r7
.Ledge:
        mla     input, r1, r2, input
        add     r6, r6, output
        PUT     r6, line_end
        add     output, output, r1
        GET     pc, edge

        /* At the edge before, the first does. The pair is then read backwards. */
.Ledge_done:
        cmp     across, #0
        blt     .Lrow
.Lbefore:
        GET     thirds, kept_thirds
        GET_EDGE before
        cmp     output, #0
        beq     .Lrow
        smlabb  r7, r0, pairs0, r7
        smlabb  r7, r0, pairs1, r7
        pkhtb   pairs0, pairs0, thirds
        pkhtb   pairs1, pairs1, thirds, asr #16
        smlabb  thirds, r0, pairs2, r7
        pkhtb   pairs2, pairs2, last, asr #16
        negs    across, across
        b       .Ledge

        /* An exponent of 0 or more goes into the weights, and the shift does the multiplying. */
.Lfull_row:
        mov     r2, r1
        SPLIT_SCALER r1, r2, r3
        uxtb    r2, r2
        mov     r6, #-1
        lsls    r6, r6, r2
        mov     r3, held
        subs    r2, r2, #31
        ittte   gt
        lsrgt   r6, r3, #1
        neggt   r6, r6
        movgt   r3, #0
        movle   r2, #0
        GET     held, output_along
        GET     r11, full_open
        GET     r4, full_edge
        PUT     r6, scale
        b       .Lscaled

.Ldone:
        GET     r0, rows
        CLOSE_FRAME

#if TFS_DSP_STRIDE_1 && TFS_WITH(DEPTHWISE_IMAGE)
.Limage:
        IMAGE
        b       .Lrow
#endif
        END_FUNCTION tfs_dsp_depthwise_slide

#endif
