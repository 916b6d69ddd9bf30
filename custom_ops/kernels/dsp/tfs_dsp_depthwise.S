/* tfs_slide_rows() with the DSP extension. ../tfs_slide.h explains lines, columns and edges.
 *
 * A column's first two inputs are packed as a pair for SMLAD, and the third goes by itself. Each
 * column adds to every window that it is part of, and completes the oldest.
 *
 * The weights and the bias are scaled up, so that part of the rounding shift comes free. A row
 * takes one of two loops for its stride:
 *   quick  The scale is chosen to leave a shift of QUICK_SHIFT, which SSAT does. It takes rectified
 *          rows with the usual exponents, where input and output advance by the same step.
 *   full   The scale is 2, and the shift is in a register. It takes every row.
 */
#include "../tfs_slide.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_SLIDES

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
thirds  .req    r11     /* the weights of the third input, in the first two columns */
last    .req    r12     /* that of the last column, above the step (quick) or the shift (full) */
held    .req    lr      /* the multiplier (quick), or the output step above the input step (full) */

#define QUICK_SHIFT 11
#define LARGEST_SCALE 8 /* as a power of two: the weights must fit 16 bits */
#define SMALLEST_QUICK_SCALE 2
#define LARGEST_SHIFT 23 /* no sum reaches 2^22, so a longer shift gives the same */

/* The stack frame, a word for each name. */
.macro WORDS names:vararg
.irp name, \names
        .set    .L\name, .Lframe
        .set    .Lframe, .Lframe + 4
.endr
.endm
        .set    .Lframe, 0
        WORDS   bias, offset, row_multiplier
        WORDS   line_end        /* where `output` stands after the line's unrolled steps */
        WORDS   stop            /* lines go on while line_end is below this */
        WORDS   open, entry     /* the row's loop, and the step that a line starts with */
        WORDS   resume          /* where to go after the last line */
        WORDS   quick_open, quick_entry, full_open, full_entry
        WORDS   quick_scales    /* how many scales the quick loop takes; 0 if it takes no row */
        WORDS   first_end, middle_stop, input_skip, output_skip, scaler_bytes, zero_points
        WORDS   kept_bias, kept0, kept1, kept2, kept_thirds, kept_last
        .set    .Llocals, .Lframe
        /* A copy of the tfs_slide, which is made five words at a time. */
#define SLIDE_WORD(name) WORDS name;
        TFS_SLIDE_WORDS(SLIDE_WORD)
.if (.Lframe - .Llocals) % 20
        .error  "a tfs_slide is no multiple of five words"
.endif

.macro GET register, name
        ldr     \register, [sp, #.L\name]
.endm

.macro PUT register, name
        str     \register, [sp, #.L\name]
.endm

/* ---- Columns ---- */

.macro NEXT_COLUMN quick
.if \quick
        uxtah   input, input, last
.else
        uxtah   input, input, held
.endif
.endm

.macro LOAD_COLUMN quick, two=pair, one=third, second=spare
        ldrsb   \two, [input]
        ldrsb   \second, [input, across]
        ldrsb   \one, [input, across, lsl #1]
        pkhbt   \two, \two, \second, lsl #16
        NEXT_COLUMN \quick
.endm

/* Adds the column to a window, as its first, second or third. */
.macro FIRST sum, from, two=pair, one=third
        smlad   \sum, \two, pairs0, \from
        smlabb  \sum, \one, thirds, \sum
.endm

.macro SECOND sum, from
        smlad   \sum, pair, pairs1, \from
        smlabt  \sum, third, thirds, \sum
.endm

.macro THIRD sum, from, one=third
        smlad   \sum, pair, pairs2, \from
        smlabt  \sum, \one, last, \sum
.endm

/* ---- Outputs ---- */

/* `offset` holds the rounding and the zero point. The full loop has its multiplier in `third`, and
 * takes one off a negative sum to round half away from zero. */
.macro STORE quick, sum, offset
.if \quick
        smmla   \sum, \sum, held, \offset
        ssat    \sum, #8, \sum, asr #QUICK_SHIFT
.else
        add     \offset, \offset, \sum, asr #31
        smmlar  \sum, \sum, third, \offset
        asr     \sum, \sum, last
        ssat    \sum, #8, \sum
.endif
        strb    \sum, [output]
.endm

.macro EMIT quick, sum, offset
        STORE   \quick, \sum, \offset
.if \quick
        uxtah   output, output, last
.else
        uxtah   output, output, held, ror #16
.endif
.endm

.macro GET_SCALE quick, offset
        GET     \offset, offset
.if !\quick
        GET     third, row_multiplier
.endif
.endm

/* One output at stride 1. The pair and the third input take turns, so that the bias and the offset
 * each find a free register in a burst of loads. The three sums move on through the registers. */
.macro STEP_1 quick
        GET     spare, bias
        ldrsb   pair, [input]
        ldrsb   third, [input, across]
        pkhbt   pair, pair, third, lsl #16
        smlad   third, pair, pairs2, older
        smlad   older, pair, pairs1, newer
        smlad   newer, pair, pairs0, spare
.if \quick
        GET     spare, offset
.endif
        ldrsb   pair, [input, across, lsl #1]
        NEXT_COLUMN \quick
        smlabt  older, pair, thirds, older
        smlabb  newer, pair, thirds, newer
        smlabt  pair, pair, last, third
.if !\quick
        GET_SCALE 0, spare
.endif
        EMIT    \quick, pair, spare
.endm

/* One output at stride 2, where a window's last column is the next one's first. */
.macro STEP_2 quick
        LOAD_COLUMN \quick
        SECOND  older, newer
        GET     newer, bias
        LOAD_COLUMN \quick
        THIRD   older, older
        FIRST   newer, newer
        GET_SCALE \quick, spare
        EMIT    \quick, older, spare
.endm

/* ---- Lines ---- */

/* Runs lines until line_end reaches `stop`, and at least one. A line jumps into the unrolled steps
 * so as to end with a whole round of them. An output whose last column is padding comes after. */
.macro LINES name, stride, quick, unroll
.L\name\()_steps:
.rept \unroll
        STEP_\stride \quick
.endr
.L\name\()_steps_end:
        GET     spare, pad_after
        GET     pair, line_end
        cmp     output, pair
        bne     .L\name\()_steps
        cbz     spare, 1f
.if \stride == 2
        LOAD_COLUMN \quick
        SECOND  older, newer
.endif
        GET     pair, zero_points
        GET_SCALE \quick, spare
        THIRD   older, older, pair
        STORE   \quick, older, spare
1:      GET     pair, input_skip
        GET     third, output_skip
        GET     spare, output_line
        GET     older, stop
        add     input, input, pair
        add     spare, spare, output
        PUT     spare, line_end
        add     output, output, third
        cmp     spare, older
        bhs     .Lstopped
.L\name\()_open:
        GET     spare, pad_before
        GET     newer, bias
        GET     pair, zero_points
        cbz     spare, 3f
.if \stride == 1
        FIRST   older, newer, pair, pair
2:      LOAD_COLUMN \quick
        SECOND  older, older
        FIRST   newer, newer
.else
        FIRST   newer, newer, pair, pair
.endif
        GET     pc, entry
3:      LOAD_COLUMN \quick
.if \stride == 1
        FIRST   older, newer
        b       2b
.else
        FIRST   newer, newer
        GET     pc, entry
.endif
.endm

.macro DESCRIBE_LINES name, unroll
        .word   .L\name\()_open + 1, .L\name\()_steps_end + 1
        .word   (.L\name\()_steps_end - .L\name\()_steps) / \unroll, \unroll - 1
.endm

/* Takes the next description at r0, for lines of r1 steps. */
.macro CHOOSE_ENTRY kind
        ldm     r0!, {r2-r5}
        cbz     r1, 1f
        sub     r6, r1, #1
        and     r5, r5, r6
        add     r5, r5, #1
        mls     r3, r4, r5, r3
1:      strd    r2, r3, [sp, #.L\kind\()_open]
.endm

/* Runs lines up to the stop in r0. */
.macro RUN_LINES
        adr.w   r1, 9f + 1
        PUT     r0, stop
        PUT     r1, resume
        GET     pc, open
9:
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

.macro IMAGE_OUTPUT line, x
        GET     r4, bias
        IMAGE_COLUMN \line, (1 - \x), r0, r1, b
        IMAGE_COLUMN \line, (2 - \x), r2, r1, t
        IMAGE_COLUMN \line, (3 - \x), r6, r7, b
        EMIT    1, r4, r3
.endm

.macro IMAGE
        LOAD_COLUMN 1
        LOAD_COLUMN 1, r2, r6, r7
        pkhbt   r1, r1, r6, lsl #16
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
        IMAGE_OUTPUT \line, 0
        IMAGE_OUTPUT \line, 1
        IMAGE_OUTPUT \line, 2
.endr
.endm

/* ---- Rows ---- */

/* Loads a column of weights from r0, scaled by 2^r6, as a pair and a third. */
.macro LOAD_WEIGHTS two, one
        ldrsb   \two, [r0]
        ldrsb   r3, [r0, r1]
        ldrsb   \one, [r0, r1, lsl #1]
        add     r0, r0, r2
        lsl     \two, \two, r6
        lsls    r3, r3, r6
        lsl     \one, \one, r6
        pkhbt   \two, \two, r3, lsl #16
.endm

        FUNCTION tfs_slide_rows
        push    {r4-r11, lr}
        sub     sp, sp, #.Lframe
        add     r1, sp, #.Llocals
.rept (.Lframe - .Llocals) / 20
        ldm     r0!, {r2-r6}
        stm     r1!, {r2-r6}
.endr
        GET     r0, input_zero_point
        GET     r1, multiplier
        pkhbt   r0, r0, r0, lsl #16
        PUT     r0, zero_points
        cmp     r1, #0
        ite     eq
        moveq   r1, #8
        movne   r1, #4
        PUT     r1, scaler_bytes

        GET     r1, length
        GET     r7, stride
        GET     r8, pad_after
        GET     r9, pad_before
        GET     r10, input_along
        GET     r11, output_along
        sub     r0, r1, #1              /* a line loads (length - 1) * stride + 3 - pads columns */
        mul     r0, r0, r7
        add     r0, r0, #3
        sub     r0, r0, r8
        sub     r0, r0, r9
        GET     r2, input_line
        GET     r3, output_line
        GET     r4, lines
        GET     r5, edge_before
        GET     r6, output
        mls     r2, r0, r10, r2
        PUT     r2, input_skip
        sub     r1, r1, r8              /* the steps of a line */
        mla     r6, r1, r11, r6
        PUT     r6, first_end
        mls     r2, r1, r11, r3
        PUT     r2, output_skip
        /* The first row's stop serves them all, as later rows lie less than a line further on. */
        add     r4, r4, r5
        mla     r6, r4, r3, r6
        PUT     r6, middle_stop
        ADDRESS r0, (.Lloops - 32)
        add     r0, r0, r7, lsl #5
        CHOOSE_ENTRY quick
        CHOOSE_ENTRY full
        GET     r0, is_3x3_image
        cbz     r0, 1f
        movs    r0, #0
        PUT     r0, quick_open          /* no loop: quick rows take IMAGE */
1:      GET     r0, rectified
        cmp     r10, r11
        ite     eq
        moveq   r1, #LARGEST_SCALE - SMALLEST_QUICK_SCALE + 1
        movne   r1, #0
        muls    r0, r1, r0
        PUT     r0, quick_scales
        b       .Lrow

.Lfull_row:
        PUT     held, row_multiplier
        subs    r6, r6, #QUICK_SHIFT + 1 - SMALLEST_QUICK_SCALE  /* the exponent */
        negs    r7, r6
        usat    r6, #5, r6
        adds    r6, r6, #1
        usat    r7, #5, r7
        cmp     r7, #LARGEST_SHIFT
        it      hi
        movhi   r7, #LARGEST_SHIFT
        movs    r0, #1                  /* the offset: (zero point + 1/2) << shift */
        lsls    r0, r0, r7
        lsls    r3, r3, r7
        add     r3, r3, r0, lsr #1
        GET     r0, full_open
        GET     r1, full_entry
        GET     r2, output_along
        GET     held, input_along
        orr     held, held, r2, lsl #16
        b       .Lscaled

.Lrow:
        GET     r0, scalers
        GET     r1, scaler_bytes
        GET     held, multiplier
        GET     r2, quick_scales
        GET     r3, output_zero_point
        ldr     r5, [r0]
        cmp     held, #0
        it      eq
        ldreq   held, [r0, #4]
        add     r0, r0, r1
        PUT     r0, scalers
        lsr     held, held, #1
        uxtb    r6, r5
        subs    r6, r6, #32 - QUICK_SHIFT - 1 + SMALLEST_QUICK_SCALE
        cmp     r6, r2
        bhs     .Lfull_row
        /* The offset rounds both of TFLM's steps: 2^(scale - 2) + (zero point + 1/2) << shift. */
        movs    r0, #1
        add     r3, r0, r3, lsl #1
        lsls    r0, r0, r6
        add     r3, r0, r3, lsl #QUICK_SHIFT - 1
        adds    r6, r6, #SMALLEST_QUICK_SCALE
        GET     r0, quick_open
        GET     r1, quick_entry
        GET     r7, input_along
.Lscaled:                               /* r3 offset, r6 scale, r7 the low half of `last` */
        PUT     r0, open
        PUT     r1, entry
        PUT     r3, offset
        asrs    r5, r5, #8
        lsls    r5, r5, r6
        GET     r0, weights
        GET     r1, tap_across
        GET     r2, tap_along
        PUT     r5, bias
        adds    r3, r0, #1
        PUT     r3, weights
        LOAD_WEIGHTS pairs0, r4
        LOAD_WEIGHTS pairs1, r5
        pkhbt   thirds, r4, r5, lsl #16
        LOAD_WEIGHTS pairs2, r4
        pkhbt   last, r7, r4, lsl #16

        GET     input, input
        GET     across, input_across
        GET     output, output
        GET     r0, first_end
        GET     r1, channel_step
        GET     r2, edge_before
        GET     r6, open
        PUT     r0, line_end
        adds    r0, r0, #1
        PUT     r0, first_end
        add     r1, r1, input
        PUT     r1, input
        adds    r0, output, #1
        PUT     r0, output
        cbz     r2, .Lmiddle
        cmp     r6, #0
        beq     .Limage

        /* The edge before: the first of each column's weights meets padding. */
        GET     r0, zero_points
        GET     r7, bias
        add     r1, sp, #.Lkept_bias
        stm     r1, {r7-r12}
        smlabb  r7, r0, pairs0, r7
        smlabb  r7, r0, pairs1, r7
        smlabb  r7, r0, pairs2, r7
        PUT     r7, bias
        lsl     r0, thirds, #16
        pkhtb   pairs0, r0, pairs0, asr #16
        pkhtb   pairs1, thirds, pairs1, asr #16
        pkhtb   pairs2, last, pairs2, asr #16
        uxth    last, last
        mov     thirds, #0
        movs    r0, #0
        RUN_LINES
        add     r1, sp, #.Lkept_bias
        ldm     r1, {r7-r12}
        PUT     r7, bias
        subs    input, input, across

.Lmiddle:
        GET     r1, lines
        GET     r0, middle_stop
        cbz     r1, 1f
        RUN_LINES
1:      GET     r1, edge_after
        GET     r0, zero_points
        GET     r7, bias
        cbz     r1, .Lnext_row

        /* The edge after: the third of each column's weights meets padding. */
        smlad   r7, r0, thirds, r7
        smlabt  r7, r0, last, r7
        PUT     r7, bias
        pkhtb   thirds, pairs1, pairs0, asr #16
        pkhbt   last, last, pairs2
        lsl     pairs0, pairs0, #16
        lsl     pairs1, pairs1, #16
        lsl     pairs2, pairs2, #16
        subs    input, input, across
        movs    r0, #0
        RUN_LINES

.Lnext_row:
        GET     r0, count
        subs    r0, r0, #1
        PUT     r0, count
        bne     .Lrow
        add     sp, sp, #.Lframe
        pop     {r4-r11, pc}

.Limage:
        IMAGE
        b       .Lnext_row

.Lstopped:
        GET     pc, resume

        LINES   quick1, 1, 1, 8
        LINES   full1, 1, 0, 2
        LINES   quick2, 2, 1, 4
        LINES   full2, 2, 0, 2

        CONSTANTS tfs_slide_rows
.Lloops:
        DESCRIBE_LINES quick1, 8
        DESCRIBE_LINES full1, 2
        DESCRIBE_LINES quick2, 4
        DESCRIBE_LINES full2, 2
        END_CONSTANTS
        END_FUNCTION tfs_slide_rows

#endif
