/* Depthwise, 16 channels at a time. tfs_helium_depthwise.h explains lines, runs and segments.
 *
 * Helium has no widening multiply-accumulate by lane, so a sum stays in two 16-bit lanes: `low` is
 * the sum modulo 2^16, and `rough` the sum of the products over 2^9, each rounded. With up to 64
 * taps, `rough` is near enough to tell what `low` lost. q0 and q1 are the even channels' low and
 * rough sums, and q2 and q3 the odd ones'. In 32-bit lanes, quad j holds channels j, j + 4, j + 8
 * and j + 12.
 */
#include "tfs_helium_asm.h"
#include "tfs_helium_depthwise.h"

#if TFS_HELIUM_DEPTHWISE

#define ROUGH_BITS 9

window  .req    r0      /* the first tap of the first run that lies inside the image */
output  .req    r1
count   .req    r2
routine .req    r3
weights .req    r4
over_512 .req   r11     /* as a Q15 multiplier */

.macro VECTORS count, name
        .set    .Lframe, (.Lframe + 7) & ~7
        .set    .Lat_\name, .Lframe
        .set    .Lframe, .Lframe + 16 * \count
.endm

        TFS_VECTORS_SEGMENT(TFS_WORD)
        .set    .Lsegment_bytes, .Lframe
        .set    .Lframe, 0
        TFS_VECTORS_FRAME(TFS_WORD)
        .set    .Lat_segments, .Lframe
        .set    .Lframe, .Lframe + TFS_VECTORS_SEGMENTS * .Lsegment_bytes
        WORDS   table_bytes, group_input, group_lanes, segment, line_output
        WORDS   lines_left, line_position, known_lines, line_weights, line_runs
        WORDS   vector_advance, vector_output_advance
        VECTORS 4, line_seeds   /* what q0 to q3 start from */
        VECTORS 4, multipliers
        VECTORS 4, scales       /* or the exponents, in a group with wide rows */
.if TFS_HELIUM_ANY_RUNS
        VECTORS 4, addends      /* the biases of such a group */
.endif
        VECTORS 1, padding
        VECTORS 4, seeds        /* those of a line with no run in the padding */
        VECTORS 0, table

/* Applies the vector load or store `transfer` to q0 to q3. `base` stands at `origin`. */
.macro ALL_SUMS transfer, name, base=sp, origin=row
.irp sums, 0, 1, 2, 3
        \transfer q\sums, [\base, #.Lat_\name - .Lat_\origin + 16 * \sums]
.endr
.endm

.macro GET_QUAD vector, name, quad
        vldrw.u32 \vector, [sp, #.Lat_\name + 16 * (\quad)]
.endm

.macro PUT_QUAD vector, name, quad
        vstrw.32 \vector, [sp, #.Lat_\name + 16 * (\quad)]
.endm

/* ---- Sums ---- */

/* Adds the tap whose inputs are in q4 and weights in q5, and loads the next weights. An instruction
 * that is given goes where the multiplier would wait. */
.macro TAP between:vararg
        vmullb.s8 q6, q4, q5
        \between
        vmullt.s8 q7, q4, q5
        vadd.i16 q0, q0, q6
        vqrdmlah.s16 q1, q6, over_512
        vldrb.s8 q5, [weights], #16
        vqrdmlah.s16 q3, q7, over_512
        vadd.i16 q2, q2, q7
.endm

.macro LOAD_INPUTS from, partial
.if \partial
        vpst
        vldrbt.s8 q4, [\from]
.else
        vldrb.s8 q4, [\from]
.endif
.endm

.macro ROUTINE name
        .global \name
        .type   \name, %function
        .thumb_func
\name:
.endm

/* Starts the sums, and leaves the number of runs in `runs`. */
.macro OPEN_SUMS runs
        GET_QUAD q0, line_seeds, 0
        ldrd    weights, \runs, [sp, #.Lat_line_weights]
        GET_QUAD q1, line_seeds, 1
        GET     r12, input_step
        GET_QUAD q2, line_seeds, 2
        mov     r5, window
        GET_QUAD q3, line_seeds, 3
        add     r6, window, r12
        vldrb.s8 q5, [weights], #16
.endm

/* r5 to r7 point to a run's three taps, and r8 to r10 lead to the next run's. */
.macro THREES partial
        WLS_ALIGNED lr, 2f
1:      LOAD_INPUTS r5, \partial
        TAP     add.w r5, r5, r8
        LOAD_INPUTS r6, \partial
        TAP     add.w r6, r6, r9
        LOAD_INPUTS r7, \partial
        TAP     add.w r7, r7, r10
        le      lr, 1b
2:
.endm

/* A tap in the padding reads the same vector in every run. */
.macro OPEN_TAP tap, step
        ldrd    r12, \step, [sp, #.Lat_line]
        sub     r12, \tap, r12
        cmp     r12, \step
        GET     \step, run_step
        itt     hs
        addhs   \tap, sp, #.Lat_padding
        movhs   \step, #0
.endm

/* ---- Outputs ---- */

/* Requantises the sums of a quad with wide rows. */
.macro FINISH_WIDE sums, quad
        GET_QUAD q6, addends, \quad
        vadd.i32 \sums, \sums, q6
        GET_QUAD q5, scales, \quad
        vmov.i32 q6, #0
        vmax.s32 q6, q6, q5
        GET_QUAD q7, multipliers, \quad
        vshl.s32 \sums, \sums, q6
        MULTIPLY_HIGH \sums, q7
        vsub.i32 q5, q5, q6
        SHIFT_ANY \sums, q5, r5, q6
.endm

/* The same for eight sums, which go into 16-bit lanes of `low`. */
.macro FINISH_WIDE_HALF low, rough, quad
        vshr.u16 q4, \low, #ROUGH_BITS
        vsub.i16 \rough, \rough, q4
        vrshr.s16 \rough, \rough, #16 - ROUGH_BITS /* now the upper halves */
        vmov    q4, \low
        vmovnt.i32 q4, \rough
        vsri.32 \rough, \low, #16
        FINISH_WIDE q4, \quad
        FINISH_WIDE \rough, (\quad + 2)
        vqmovnb.s32 \low, q4
        vqmovnt.s32 \low, \rough
.endm

/* Joins and requantises the sums of rows that are not wide, in the same steps. Quads 0 to 3 come to
 * be in q5, q4, q1 and q3. The multiplier takes a copy and the shifts by r12, to spare the integer
 * pipe. The outputs are left in q0 and in 16-bit lanes of q2. */
.macro FINISH
        vshr.u16 q4, q0, #ROUGH_BITS
        vmul.i32 q5, q0, r4
        vsub.i16 q1, q1, q4
        mov     r12, #1 << (ROUGH_BITS - 1)
        vqrdmulh.s16 q1, q1, r12
        vshr.u16 q4, q2, #ROUGH_BITS
        GET_QUAD q6, multipliers, 0
        vmovnt.i32 q5, q1
        GET_QUAD q7, multipliers, 2
        vsri.32 q1, q0, #16
        MULTIPLY_HIGH q5, q6
        vsub.i16 q3, q3, q4
        MULTIPLY_HIGH q1, q7
        vmov    q4, q2
        vqrdmulh.s16 q3, q3, r12
        GET_QUAD q6, scales, 0
        ROUND_AWAY q5, r4
        vmovnt.i32 q4, q3
        ROUND_AWAY q1, r4
        GET_QUAD q7, scales, 2
        SHIFT   q5, q6, r5
        GET_QUAD q6, multipliers, 1
        SHIFT   q1, q7, r5
        vsri.32 q3, q2, #16
        MULTIPLY_HIGH q4, q6
        GET_QUAD q7, multipliers, 3
        MULTIPLY_HIGH q3, q7
        vqmovnb.s32 q0, q5
        ROUND_AWAY q4, r4
        GET_QUAD q6, scales, 1
        ROUND_AWAY q3, r4
        GET_QUAD q7, scales, 3
        SHIFT   q4, q6, r5
        vqmovnt.s32 q0, q1
        SHIFT   q3, q7, r5
        vqmovnb.s32 q2, q4
        ldrd    r6, r7, [sp, #.Lat_vector_advance]
        vqmovnt.s32 q2, q3
.endm

/* ---- Groups ---- */

/* Gathers the first words of a quad's scalers into q5, and their multipliers into the frame. q7 has
 * each lane's row. r3 and r6 are the tables, and r4 and r5 their steps. */
.macro GATHER_QUAD quad
        vshl.u32 q4, q7, #24 - 8 * \quad
        vshr.u32 q4, q4, #24
        vmul.i32 q5, q4, r5
        vmul.i32 q4, q4, r4
        vldrw.u32 q6, [r6, q5]
        vshr.u32 q6, q6, #1
        vldrw.u32 q5, [r3, q4]
        PUT_QUAD q6, multipliers, \quad
.endm

/* The biases go into the `half` (b or t) lanes of the sums. */
.macro READ_QUAD quad, half, low, rough
        GATHER_QUAD \quad
.if TFS_HELIUM_ANY_RUNS
        PUT_QUAD q5, addends, \quad
.endif
        SPLIT_SCALERS q5, q4
        vmovn\half\().i32 \low, q5
        PUT_QUAD q4, scales, \quad
        vshrn\half\().i32 \rough, q5, #ROUGH_BITS
.endm

/* Copies the weights into the table. r5 is their first, and `load` reads a tap's from r6. */
.macro COPY_WEIGHTS load:vararg
1:      mov     r6, r5
        DLS_ALIGNED r9
2:      \load
        add.w   r6, r6, r10
        vstrb.8 q4, [weights], #16
        le      lr, 2b
        add     r5, r5, r12
        subs    r8, r8, #1
        bne     1b
.endm

        FUNCTION tfs_helium_depthwise_rows
        ENTER
        mov     r4, r1
        mov     r1, r0
        sub     sp, sp, r4
        sub     sp, sp, #.Lframe
        mov     r0, sp
        PUT     r4, table_bytes
        bl      tfs_helium_plan_depthwise
        GET     r0, input_zero_point
        mov     over_512, #1 << (15 - ROUGH_BITS)
        add     r1, sp, #.Lat_padding
        vdup.8  q4, r0
        vstrw.32 q4, [r1]

.Lgroup:
        ldm     sp, {r0-r8}             /* up to `width` */
        add     r0, r0, r1
        cmp     r0, r2
        beq     .Ldone
        PUT     r0, row
        /* The last group steps back, and leaves idle the lanes that are done. */
        usat    r1, #31, r0
        cmp     r1, r7
        csel    r1, r7, r1, hi
        subs    r0, r0, r1
        mov     r2, #-1
        lsl     r7, r2, r0
        ittt    mi
        addmi   r0, r0, r8
        lslmi   r7, r2, r0
        mvnmi   r7, r7
        PUT     r7, group_lanes
        ldrd    r0, r2, [sp, #.Lat_input]
        add     r9, r5, r1
        mla     r3, r1, r4, r3
        add     r0, r0, r1
        add     r2, r2, r1
        PUT     r0, group_input
        PUT     r2, line_output

        movs    r0, #0
        mov     r7, r8
        viwdup.u8 q7, r0, r7, #1
        ands    r5, r4, #8
        ite     ne
        addne   r6, r3, #4
        addeq   r6, sp, #.Lat_shared
        READ_QUAD 0, b, q0, q1
        READ_QUAD 2, t, q0, q1
        READ_QUAD 1, b, q2, q3
        READ_QUAD 3, t, q2, q3

        mov     r5, r9
        ldrd    r8, r9, [sp, #.Lat_runs]
        ldrd    r10, r12, [sp, #.Lat_tap_step]
        add     weights, sp, #.Lat_table
        cmp     r7, #16
        bne     3f
        COPY_WEIGHTS vldrb.s8 q4, [r6]
        b       4f
3:      COPY_WEIGHTS vldrb.u8 q4, [r6, q7]
4:
.if TFS_HELIUM_ANY_RUNS
        GET     r0, biases
        cmp     r0, #0
        bne     .Llook_for_wide_rows
.Lsorted:
        PUT     r0, is_wide
.endif
        add     weights, sp, #.Lat_table
        ALL_SUMS vstrw.32, seeds, weights, table
        ldrd    r5, r6, [sp, #.Lat_lines]
        movs    r7, #0

        /* r5 counts the lines, and r6 is this one's position. Below r7, it is like the last. */
.Lline:
        mov     r8, r6
        cmp     r6, r7
        blo     .Lline_known
        /* Runs in the padding are the same for the whole line, so they go into its seeds. */
        add     weights, sp, #.Lat_table
        ALL_SUMS vldrw.u32, seeds, weights, table
        ldrd    r9, r10, [sp, #.Lat_runs]
        ldrd    r2, r3, [sp, #.Lat_dilation]
        GET     r7, whole_lines
        vldrw.u32 q4, [weights, #.Lat_padding - .Lat_table]
        mov     r12, r6
        movs    r1, #0
1:      cmp     r12, r3
        blo     3f
        vldrb.s8 q5, [weights], #16
        DLS_ALIGNED r10
2:      TAP
        le      lr, 2b
        subs    weights, weights, #16
        movs    r7, #0
        b       5f
3:      cbnz    r1, 4f
        mov     r0, weights
        mov     r8, r12
4:      adds    r1, r1, #1
        add     weights, weights, r10, lsl #4
5:      add     r12, r12, r2
        subs    r9, r9, #1
        bne     1b
        cmp     r1, #0
        csel    r0, r0, weights, ne
        strd    r0, r1, [sp, #.Lat_line_weights]
        ALL_SUMS vstrw.32, line_seeds
        PUT     r7, known_lines
.Lline_known:
        GET     r2, group_input
        GET     r3, input_across
        GET     window, line_start
        GET     output, line_output
        mla     r2, r8, r3, r2
        strd    r5, r6, [sp, #.Lat_lines_left]
        add     r12, sp, #.Lat_segments
        PUT     r2, line
        add     window, window, r2

.Lsegment:
        ldm     r12!, {r2-r6}
        GET     r7, group_lanes
        GET     r8, run_step
        PUT     r12, segment
        ands    r4, r4, r7
        strd    r5, r6, [sp, #.Lat_vector_advance]
        vmsr    p0, r4
        mov     r9, r8
        mov     r10, r8
        bx      routine

        ROUTINE tfs_helium_edge_threes
        OPEN_SUMS lr
        add     r7, r6, r12
        OPEN_TAP r5, r8
        OPEN_TAP r6, r9
        OPEN_TAP r7, r10
        b       .Lpartial_threes

        ROUTINE tfs_helium_partial_threes
        OPEN_SUMS lr
        add     r7, r6, r12
.Lpartial_threes:
        THREES  1
        b       .Lfinish

        ROUTINE tfs_helium_threes
        OPEN_SUMS lr
        add     r7, r6, r12
        THREES  0
.Lfinish:
.if TFS_HELIUM_ANY_RUNS
        ldrd    r5, r12, [sp, #.Lat_output_zero_point]
        movs    r4, #1
        cmp     r12, #0
        bne     .Lfinish_wide
.else
        GET     r5, output_zero_point
        movs    r4, #1
.endif
        FINISH
.Lstore:
        subs    count, count, #1
        vqmovnb.s16 q0, q0
        add     window, window, r6
        vqmovnt.s16 q0, q2
        vpst
        vstrbt.8 q0, [output]
        add     output, output, r7
        beq     1f
        bx      routine
1:      GET     r12, segment
        GET     r2, segments_end
        cmp     r12, r2
        bne     .Lsegment
        ldrd    r5, r6, [sp, #.Lat_lines_left]
        GET     r0, line_output
        GET     r1, output_line
        GET     r2, stride
        GET     r7, known_lines
        add     r0, r0, r1
        add     r6, r6, r2
        PUT     r0, line_output
        subs    r5, r5, #1
        bne     .Lline
        b       .Lgroup

.Ldone:
        GET     r1, table_bytes
        add     sp, sp, r1
        LEAVE   .Lframe

.if TFS_HELIUM_ANY_RUNS
        ROUTINE tfs_helium_fives
        OPEN_SUMS lr
        sub     r6, r8, r12, lsl #2
        WLS_ALIGNED lr, 2f
1:
.irp step, r12, r12, r12, r12, r6
        LOAD_INPUTS r5, 0
        TAP     add.w r5, r5, \step
.endr
        le      lr, 1b
2:      b       .Lfinish

        ROUTINE tfs_helium_taps
        OPEN_SUMS r7
        GET     r9, taps
        cbz     r7, 3f
        mls     r6, r9, r12, r8
        .p2align 2
1:      dls     lr, r9
2:      LOAD_INPUTS r5, 0
        TAP     add.w r5, r5, r12
        le      lr, 2b
        subs    r7, r7, #1
        add     r5, r5, r6
        bne     1b
3:      b       .Lfinish

/* r6 is a run's line of the image, and r5 how far along it a tap lies. */
        ROUTINE tfs_helium_edge_taps
        OPEN_SUMS r7
        ldrd    r6, r9, [sp, #.Lat_line]
        add     r8, sp, #.Lat_padding
        cbz     r7, 3f
1:      GET     r5, line
        GET     r10, taps
        sub.w   r5, window, r5
        DLS_ALIGNED r10
2:      cmp.w   r5, r9
        add     r10, r6, r5
        csel    r10, r10, r8, lo
        LOAD_INPUTS r10, 1
        TAP     add.w r5, r5, r12
        le      lr, 2b
        GET     r10, run_step
        subs    r7, r7, #1
        add     r6, r6, r10
        bne     1b
3:      b       .Lfinish

.Lfinish_wide:
        ldrd    r6, r7, [sp, #.Lat_vector_advance]
        FINISH_WIDE_HALF q0, q1, 0
        FINISH_WIDE_HALF q2, q3, 1
        b       .Lstore

/* `addends` holds the scalers' first words. With a wide row among them, the sums start from 0. */
.Llook_for_wide_rows:
        vmov.i32 q7, #0x80
        GET_QUAD q4, addends, 0
.irp quad, 1, 2, 3
        GET_QUAD q5, addends, \quad
        vorr    q4, q4, q5
.endr
        vand    q4, q4, q7
        vaddv.u32 r0, q4
        cmp     r0, #0
        beq     .Lsorted
        GET     r1, biases
        add     r2, sp, #.Lat_addends
        movs    r3, #32
        mov     lr, #4
        DLS_ALIGNED lr
1:      vldrw.u32 q4, [r2]
        vshr.s32 q5, q4, #8
        vand    q6, q4, q7
        vshl.u32 q0, q5, #3
        vpt.i32 ne, q6, zr
        vldrwt.u32 q1, [r1, q0]
        vpsel   q5, q1, q5
        vshl.u32 q4, q4, #25
        vstrw.32 q5, [r2], #16
        vshr.u32 q4, q4, #25
        vsub.i32 q4, q4, r3
        vstrw.32 q4, [r2, #.Lat_scales - .Lat_addends - 16]
        le      lr, 1b
.irp sums, q0, q1, q2, q3
        vmov.i32 \sums, #0
.endr
        b       .Lsorted
.endif
        END_FUNCTION tfs_helium_depthwise_rows

#endif
