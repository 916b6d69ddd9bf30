/* Depthwise for larger windows and for those of one line, a row at a time.
 *
 * A patch of the row's channel is copied into a plane of halfwords on the stack, which holds the
 * padding already. Each word of it then serves up to six SMLADs, for a block of six neighbouring
 * outputs. A run is the taps of a window that lie along those outputs.
 *
 * The weights are copied into a table. For each pair of inputs in a run, that has two words: the
 * weights of an output whose window starts on a pair, and of one whose window starts halfway.
 */
#include "tfs_dsp_depthwise.h"

#include "tfs_dsp_plane.def"

#if TFS_DSP && TFS_DSP_PLANE

window  .req    r5
weights .req    r6
walk    .req    lr
/* r7 to r12 are the sums. */

        TFS_PLANE_FRAME(TFS_WORD)
        .set    .Ltable, .Lframe
        .set    .Lframe, .Ltable + TFS_PLANE_BYTES

/* ---- Runs ---- */

/* Adds the product of the registers numbered `x` and `w` to the sum numbered `sum`, if any. */
.macro PRODUCT sum, x, w
.irp each, 7, 8, 9, 10, 11, 12
.irp first, 0, 1, 2, 3, 4
.irp second, 0, 1, 2, 3, 4
.if \each == 7 + (\sum) && \first == (\x) && \second == (\w)
        smlad   r\each, r\first, r\second, r\each
.endif
.endr
.endr
.endr
.endm

.macro LOAD number, base, word
.irp each, 0, 1, 2, 3, 4
.if \each == (\number)
        ldr     r\each, [\base, #4 * (\word)]
.endif
.endr
.endm

/* At stride 1, r0 to r2 take turns to hold the inputs of the three pairs of outputs. */
.macro RUN_1 pairs
        LOAD    0, window, 0
        LOAD    1, window, 1
        .set    .Lpair, 0
.rept \pairs
        LOAD    ((.Lpair + 2) % 3), window, (.Lpair + 2)
        LOAD    3, weights, (2 * .Lpair)
        LOAD    4, weights, (2 * .Lpair + 1)
.irp sum, 0, 1, 2, 3, 4, 5
        PRODUCT \sum, ((.Lpair + \sum / 2) % 3), (3 + \sum % 2)
.endr
        .set    .Lpair, .Lpair + 1
.endr
.endm

/* At stride 2, `count` pairs of weights stay in r0 and up, and inputs pass through the rest. */
.macro PAIRS_2 from, count
.irp pair, 0, 1, 2, 3
.if \pair < \count
        LOAD    \pair, weights, (2 * (\from + \pair))
.endif
.endr
        .set    .Lword, 0
.rept (\count + 5 + 4 - \count) / (5 - \count)
.irp next, 0, 1, 2
.if \count + \next < 5 && .Lword + \next < \count + 5
        LOAD    (\count + \next), window, (\from + .Lword + \next)
.endif
.endr
.irp next, 0, 1, 2
.irp pair, 0, 1, 2, 3
.if \pair < \count
        PRODUCT (.Lword + \next - \pair), (\count + \next), \pair
.endif
.endr
.endr
        .set    .Lword, .Lword + 5 - \count
.endr
.endm

.macro RUN_2 pairs
.if \pairs == 5
        PAIRS_2 0, 3
        PAIRS_2 3, 2
.else
        PAIRS_2 0, \pairs
.endif
.endm

.macro RUNS stride, pairs
.Lruns_\stride\()_\pairs:
        RUN_\stride \pairs
        adds    weights, weights, #8 * \pairs
        uxtah   window, window, walk
        subs    walk, walk, #1 << 16
        bcs     .Lruns_\stride\()_\pairs
        b       .Lfinish
        CONSTANTS tfs_dsp_plane_patch
        .word   .Lruns_\stride\()_\pairs + 1
        END_CONSTANTS
.endm

/* ---- Rows ---- */

/* Turns the word `name`, a count of steps that end at `label`, into the address of the first. */
.macro ENTRY_FOR name, label, step_bytes
        GET     r0, \name
        adr.w   r1, \label + 1
        movs    r2, #\step_bytes
        mls     r1, r0, r2, r1
        PUT     r1, \name
.endm

/* Loads what every block starts from. */
.macro GET_BLOCK
        GET     r2, run_loop
        GET     r7, bias
        GET     walk, walk
.endm

        FUNCTION tfs_dsp_plane_patch
        OPEN_FRAME tfs_dsp_plan_plane
        ENTRY_FOR taps, .Ltaps_end, 8
        ENTRY_FOR first_taps, .Ltaps_end, 8
        ENTRY_FOR first_pairs, .Lpairs_end, 14
        GET     r0, run_loop
        GET     r1, skipped
        ADDRESS r2, .Lrun_loops
        ldr     r0, [r2, r0, lsl #2]
        movs    r2, #20
        muls    r1, r2, r1
        PUT     r0, run_loop
        PUT     r1, skipped

.Lrow:
        ldm     sp, {r0-r6, r8-r12, lr} /* up to `first_taps` */
        add     r0, r0, r1
        mla     r3, r0, r4, r3
        cmp     r0, r2
        beq     .Ldone
        ldr     r1, [r3]
        ldr     r2, [r3, #4]
        GET     r3, taps
        PUT     r0, row
        lsrs    r4, r4, #3
        mla     r2, r2, r4, r6
        SPLIT_SCALER r7, r1, r4
        mov     r4, #-1
        lsls    r4, r4, r1
        PUT     r7, bias
        PUT     r2, multiplier
        PUT     r4, scale

        add     r5, r5, r0
        mov     r4, r11
        movs    r2, #0
        bx      lr
.irp tap, 8, 7, 6, 5, 4, 3, 2, 1, 0
        ldrsb.n r1, [r5, r2]
        add.n   r5, r8
        strh.n  r1, [r4, #8 * (\tap / 2) + 2 * (\tap % 2)]
        strh.n  r1, [r4, #8 * ((\tap + 1) / 2) + 2 * ((\tap + 1) % 2) + 4]
.endr
.Ltaps_end:
        add     r5, r5, r9
        sub     r4, r4, r12
        subs    r10, r10, #1
        it      ne
        bxne    r3

        add     r1, sp, #.Lat_input
        ldm     r1, {r1, r2, r4, r6-r12, lr} /* up to `copy_back` */
        mla     r1, r0, r2, r1
        mul     r2, r2, r10             /* Rows that share a channel share its copy. */
        PUT     r2, copy_lines
        cmp     r10, #0
        beq     .Lcopied
.Lcopy_line:
        ldrsb   r0, [r1]
        strh    r0, [r8, r9]
        adds    r3, r1, r6
        add     r5, r8, lr
        bx      r12
.Lpairs:
        .set    .Lpair, 0
.rept TFS_PLANE_PAIRS
        ldrsb.w r0, [r3]
        ldrsb.n r2, [r3, r4]
        add.w   r3, r3, r4, lsl #1
        strh.n  r0, [r5, #4 * .Lpair]
        strh.n  r2, [r5, #4 * .Lpair + 2]
        .set    .Lpair, .Lpair + 1
.endr
.Lpairs_end:
        adds    r5, r5, #4 * TFS_PLANE_PAIRS
        cmp     r5, r8
        bne     .Lpairs
        add     r1, r1, r7
        add     r8, r8, r11
        subs    r10, r10, #1
        bne     .Lcopy_line

.Lcopied:
        GET     r1, row
        GET     r3, output
        GET     window, window
        GET     r0, lines
        GET_BLOCK
        add     r3, r3, r1
.Lline:
        PUT     r0, lines_left
        GET     r0, blocks
        GET     r6, skipped
.Lblock:
        PUT     r6, skipping
        PUT     r0, blocks_left
        PUT     r3, place
        add     weights, sp, #.Ltable
.irp sum, r8, r9, r10, r11, r12
        mov     \sum, r7
.endr
        bx      r2

.Lfinish:
        GET     r6, skipping
        GET     r0, multiplier
        GET     r1, scale
        GET     r2, output_zero_point
        GET     r3, place
        GET     r4, output_step
        add     pc, r6
        nop
.irp sum, r7, r8, r9, r10, r11, r12     /* 20 bytes each */
        MULTIPLY_SUM \sum, r0, r6
        SHIFT_SUM \sum, r1, r2, r6
        strb.n  r6, [r3]
        add.n   r3, r4
.endr
        GET     r0, blocks_left
        GET     r1, block_skip
        GET_BLOCK
        movs    r6, #0
        add     window, window, r1
        subs    r0, r0, #1
        bne     .Lblock
        GET     r0, lines_left
        GET     r1, window_skip
        GET     r4, output_skip
        add     window, window, r1
        add     r3, r3, r4
        subs    r0, r0, #1
        bne     .Lline
        b       .Lrow
.Ldone:
        CLOSE_FRAME

        CONSTANTS tfs_dsp_plane_patch
.Lrun_loops:
        END_CONSTANTS
.irp stride, 1, 2
.irp pairs, 2, 3, 4, 5
        RUNS    \stride, \pairs
.endr
.endr
        END_FUNCTION tfs_dsp_plane_patch

#endif
