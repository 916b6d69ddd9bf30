/* The one-pixel loop for PAIRED weights, four rows at a time.
 *
 * (w0 + x1) * (w1 + x0) is w0 * x0 + w1 * x1, plus w0 * w1 and x0 * x1 (Winograd, 1968). SXTAB16
 * unpacks and adds at once, so four products take three instructions and not four. The bias takes
 * away the weights' own products, and every sum starts from minus the inputs'.
 */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(PAIRED)

/* The sums are r4, r6, r8 and r12. `sums` and `sums_end` wait on the stack meanwhile. */
#define WORDS 8

/* What the stack frame holds below the usual one. Its first three words are the loop's own. */
#define ODD_COLUMNS 12
#define SUMS 16
#define LAST_PANEL 20
#define FRAME 24

#if TFS_HELIUM

/* Helium needs no trick, and only has to add the weights' own products. */
.macro VECTOR_ROW total, base
        vldrw.u32 q1, [\base, q3]
        vshr.u16 q2, q1, #8
        vmladava.s8 \total, q1, q0
        add     \base, \base, #64
        vmladava.s8 \total, q1, q2
.endm

/* Leaves the input in r1, the columns in blocks in r2, and 0 in r4. */
.macro PREPARE
        bic     r2, r2, #3
        movs    r4, #0
        vidup.u32 q3, r4, #4
        vshl.u32 q3, q3, #2
        movs    r4, #0
.endm

.macro BLOCKS
        add     r3, stream, #4
        add     r5, stream, #8
        add     r7, stream, #12
        mov     r9, stream
        add     r10, input, r2
        add     stream, stream, r2, lsl #2
        wlstp.8 lr, r2, 2f
        .balign 4
1:      vldrb.s8 q0, [input], #16
        VECTOR_ROW r4, r9
        VECTOR_ROW r6, r3
        VECTOR_ROW r8, r5
        VECTOR_ROW r12, r7
        letp    lr, 1b
2:      mov     input, r10
.endm

#else

words_end .req  lr

.macro INPUT_PAIRS x
        sxtb16  r3, \x
        sxtb16  \x, \x, ror #8
        smlad   r4, r3, \x, r4
.endm

/* Leaves a panel's first `input` in r1, its way into the body in r2, and its seed in r4. */
.macro PREPARE
        bic     r2, r2, #3
        add     words_end, input, r2
        movs    r4, #0
        mov     r5, input
        lsls    r3, r2, #29
        bpl     3f
        ldr     r7, [r5], #4
        b       2f
1:      ldr     r7, [r5, #4]
        ldr     r6, [r5], #8
        INPUT_PAIRS r6
2:      INPUT_PAIRS r7
3:      cmp     r5, words_end
        bne     1b
        negs    r4, r4
        ubfx    r2, r2, #2, #3
        add     input, input, r2, lsl #2
        adr.w   r3, .Lpaired_0 + 1
        STEP_CODE r5, .Lbody, .Lpaired_0, WORDS
        mls     r2, r2, r5, r3
.endm

/* r11 holds the even inputs, and r2 the odd ones. */
.macro PAIRED_WORD total, w
        sxtab16 r10, r2, \w
        sxtab16 \w, r11, \w, ror #8
        smlad   \total, r10, \w, \total
.endm

/* `input` is already at the body's end. */
.macro STEP_PAIRED left
        ldr     r2, [input, #-4 * \left]
        ldr     r3, [stream, #4]
        ldr     r5, [stream, #8]
        ldr     r7, [stream, #12]
        ldr     r9, [stream], #16
        sxtb16  r11, r2
        sxtb16  r2, r2, ror #8
        PAIRED_WORD r4, r9
        PAIRED_WORD r6, r3
        PAIRED_WORD r8, r5
        PAIRED_WORD r12, r7
.endm

.macro BLOCKS
        bx      r2
1:      adds    input, input, #4 * WORDS
.Lbody:
        UNROLLED paired, WORDS, 1, STEP_PAIRED
        cmp     input, words_end
        bne     1b
.endm

#endif

        FUNCTION tfs_dsp_paired_pixel
        PIXEL_ENTER
        sub     sums_end, sums_end, #16
        cmp     sums, sums_end
        bhi     .Lplain_rows
        and     r9, r2, #3
        PREPARE
        push    {r1, r2, r4, r9, sums, sums_end}
.Lpanel:
        ldm     sp, {r1, r2, r4}
        mov     r6, r4
        mov     r8, r4
        mov     r12, r4
        BLOCKS
        ldr     r3, [sp, #ODD_COLUMNS]
        ldr     sums, [sp, #SUMS]
        ldr     sums_end, [sp, #LAST_PANEL]
        cbnz    r3, .Lodd_column
.Lpanel_done:
        stm     sums!, {r4, r6, r8, r12}
        str     sums, [sp, #SUMS]
        cmp     sums, sums_end
        bls     .Lpanel
        add     sp, sp, #FRAME

.Lplain_rows:
        add     sums_end, sums_end, #16
        cmp     sums, sums_end
        bne     .Lplain_row
        PIXEL_LEAVE

.Lodd_column:
        ldrsb   r2, [input]
        ldr     r5, [stream], #4
        adds    input, input, #1
        sxtb16  r7, r5
        sxtb16  r5, r5, ror #8
        smlabb  r4, r2, r7, r4
        smlabb  r6, r2, r5, r6
        smlabt  r8, r2, r7, r8
        smlabt  r12, r2, r5, r12
        subs    r3, r3, #1
        bne     .Lodd_column
        b       .Lpanel_done

/* From the last column down: first those beyond a whole word, and then a word at a time. */
.Lplain_row:
        ldrd    input, r2, [sp, #INPUT]
        ldr     r2, [r2, #TFS_JOB_COLUMNS]
        mov     sum, #0
        mov     r7, stream
        add     stream, stream, r2
1:      lsls    r3, r2, #30
        beq     3f
        subs    r2, r2, #1
        ldrsb   r4, [r7, r2]
        ldrsb   r3, [input, r2]
        smlabb  sum, r3, r4, sum
        b       1b
2:      ldr     r3, [input, r2]
        ldr     r4, [r7, r2]
        DOT     sum, r3, r4, r5, r6
3:      subs    r2, r2, #4
        bpl     2b
        STORE_SUM
        bne     .Lplain_row
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_paired_pixel

#endif
