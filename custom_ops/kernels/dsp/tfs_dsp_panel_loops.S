/* The panel driver's loops. tfs_dsp_panels.h explains the words. */
#include "tfs_dsp_loop.h"
#include "tfs_dsp_panels.h"

#if TFS_DSP_PANELS

/* r10 to lr are the two accumulators of the first two rows, and r6 to r9 those of the others. The
 * two pointers lie one word before their body's first column. */
panel   .req    r0
tile    .req    r1

#define BODY_BYTES (BODY_COLUMNS * COLUMN_BYTES)

/* The stack frame. These four change with each panel or step: */
#define WINDOW 0
#define OUTPUT 4
#define STRETCH_END 8
#define ROW_END 12
/* ...and the rest hardly do. */
#define SEED 16 /* its square puts 2^20 in each sum */
#define MINUS_FIELD 20
#define ENTRY 24
#define ROWS_TO_STORE 28
#define TILE 32
#define TILE_END 36
#define FIRST_OUTPUT 40
#define LANE_OFFSETS 44
#define PANEL 52
#define PANEL_BYTES 56
#define ROWS 60
#define STRETCH_BYTES 64
#define TILE_STEP 68
#define OUTPUT_STEP 72
#define ZERO_POINT 76
#define LEAST_FINISH 80
#define SUMS 84 /* three for each row, between stretches */
#define SAVED_TILE (SUMS + 48)
#define FINISH (SUMS + 52) /* of this panel */
#define FRAME (FINISH + 4)

/* Fields of the tfs_panel_end, once `panel` has passed the columns. */
#define BIAS(row) (4 + 12 * (row))
#define MULTIPLIER(row) (8 + 12 * (row))
#define SCALE(row) (12 + 12 * (row))
#define OWN_FINISH PANEL_END_BYTES

.macro STEP left
        .set    .Lat, 4 + BODY_BYTES - COLUMN_BYTES * \left
        ldr     r4, [tile, #.Lat]
        ldr     r5, [tile, #.Lat + 4]
        ldr     r2, [panel, #.Lat]
.if \left == 1
        ldr     r3, [panel, #.Lat + 4]!
.else
        ldr     r3, [panel, #.Lat + 4]
.endif
        smlal   r10, r11, r2, r4
        smlal   r12, lr, r2, r5
        smlal   r6, r7, r3, r4
        smlal   r8, r9, r3, r5
.endm

.macro SEED_SUMS seed
        umull   r6, r7, \seed, \seed
        umull   r8, r9, \seed, \seed
        umull   r10, r11, \seed, \seed
        umull   r12, lr, \seed, \seed
.endm

/* Takes two accumulators apart, given MINUS_FIELD in r1. The first row's sums are left in r1, r4
 * and `low1`, and the second's in `low0`, r5 and the top 22 bits of `high1`. */
.macro SPLIT_FIELDS low0, high0, low1, high1
        ubfx    r4, \low1, #0, #FIELD_BITS
        smlal   \low0, \high0, r4, r1
        lsr     r5, \high0, #2 * FIELD_BITS - 32
        smlal   \low1, \high1, r5, r1
        ubfx    r1, \low0, #0, #FIELD_BITS
        MIDDLE_FIELD \low0, \high0
        MIDDLE_FIELD \low1, \high1
.endm

.macro MIDDLE_FIELD low, high
        lsr     \low, \low, #FIELD_BITS
        bfi     \low, \high, #32 - FIELD_BITS, #2 * FIELD_BITS - 32
.endm

/* As in tfs_dsp_tile.h, with the doubled multiplier in r2 and the scale in r3. */
.macro REQUANTISE signed, zero_point, sums:vararg
.irp sum, \sums
        smmlar  \sum, \sum, r2, \sum
  .if \signed
        add     \sum, \sum, \sum, asr #31
  .endif
        smmlar  \sum, \sum, r3, \zero_point
        ssat    \sum, #8, \sum
.endr
.endm

/* Stores two rows of a step, and leaves OUTPUT in `high0`. */
.macro FINISH_PAIR signed, row, low0, high0, low1, high1
        ldr     r1, [sp, #MINUS_FIELD]
        ldr     r2, [panel, #BIAS(\row)]
        ldr     r3, [panel, #BIAS(\row + 1)]
        SPLIT_FIELDS \low0, \high0, \low1, \high1
        add     r1, r2
        add     r4, r2
        add     \low1, r2
        add     \low0, r3
        add     r5, r3
        add     \high1, r3, \high1, lsr #2 * FIELD_BITS - 32
        ldr     \high0, [sp, #ZERO_POINT]
        ldr     r2, [panel, #MULTIPLIER(\row)]
        ldr     r3, [panel, #SCALE(\row)]
        REQUANTISE \signed, \high0, r1, r4, \low1
        ldr     r2, [panel, #MULTIPLIER(\row + 1)]
        ldr     r3, [panel, #SCALE(\row + 1)]
        REQUANTISE \signed, \high0, \low0, r5, \high1
        ldr     \high0, [sp, #OUTPUT]
        ldr     r2, [sp, #LANE_OFFSETS]
        ldr     r3, [sp, #LANE_OFFSETS + 4]
.if \row
        LOAD_STEP
.endif
        add     r2, \high0
        add     r3, \high0
        strb    r1, [\high0, #\row]
        strb    \low0, [\high0, #\row + 1]
        strb    r4, [r2, #\row]
        strb    r5, [r2, #\row + 1]
        strb    \low1, [r3, #\row]
        strb    \high1, [r3, #\row + 1]
.endm

.macro LOAD_STEP
        ldr     r10, [sp, #WINDOW]
        ldr     r11, [sp, #TILE_STEP]
        ldr     r12, [sp, #TILE_END]
        ldr     lr, [sp, #OUTPUT_STEP]
.endm

/* The first pair frees its registers for LOAD_STEP. */
.macro FINISH_STEP signed
        FINISH_PAIR \signed, 0, r10, r11, r12, lr
        FINISH_PAIR \signed, 2, r6, r7, r8, r9
        NEXT_STEP
.endm

/* Goes on from LOAD_STEP, with OUTPUT in r7. */
.macro NEXT_STEP
        add     tile, r10, r11
        add     r7, lr
        cmp     tile, r12
        beq     .Lnext_panel
        START_STEP
.endm

.macro START_STEP
        ldr     panel, [sp, #PANEL]
        ldr     r2, [sp, #SEED]
        ldr     r3, [sp, #ENTRY]
        str     tile, [sp, #WINDOW]
        str     r7, [sp, #OUTPUT]
        SEED_SUMS r2
        bx      r3
.endm

.macro ADD_TO_SUMS row, sum0, sum1, sum2, spare, shift=0
        ldr     r2, [sp, #SUMS + 12 * (\row)]
        ldr     r3, [sp, #SUMS + 12 * (\row) + 4]
        ldr     \spare, [sp, #SUMS + 12 * (\row) + 8]
        add     r2, \sum0
        add     r3, \sum1
.if \shift
        add     \spare, \spare, \sum2, lsr #\shift
.else
        add     \spare, \sum2
.endif
        str     r2, [sp, #SUMS + 12 * (\row)]
        str     r3, [sp, #SUMS + 12 * (\row) + 4]
        str     \spare, [sp, #SUMS + 12 * (\row) + 8]
.endm

.macro SPILL_PAIR row, low0, high0, low1, high1
        ldr     r1, [sp, #MINUS_FIELD]
        SPLIT_FIELDS \low0, \high0, \low1, \high1
        ADD_TO_SUMS \row, r1, r4, \low1, \high0
        ADD_TO_SUMS (\row + 1), \low0, r5, \high1, \high0, (2 * FIELD_BITS - 32)
.endm

/* Sets STRETCH_END for the stretch that starts at `from`, given ROW_END in r2. */
.macro BEGIN_STRETCH from
        ldr     r3, [sp, #STRETCH_BYTES]
        add     r3, \from
        cmp     r3, r2
        it      hi
        movhi   r3, r2
        str     r3, [sp, #STRETCH_END]
.endm

        FUNCTION tfs_dsp_multiply_panels
        push    {r4-r11, lr}
        sub     sp, sp, #FRAME - SUMS
        ldm     r1, {r5-r12, lr}
        ldm     r0, {r0-r4}
        add     r2, r6
        /* A row enters the body so many bytes in, which its pointers start too early by. */
        rsb     r6, r8, #0
        and     r6, r6, #BODY_BYTES - 1
        adds    r6, #4
        subs    r0, r6
        subs    r1, r6
        subs    r5, r6
        push    {r9-r12, lr}
        mov     r9, r7
        add     r7, r8, #PANEL_END_BYTES
        push    {r0-r5, r7, r9}
        add     r8, r6
        add     r8, r5
        sub     r8, #4
        adr.w   r10, .Lbody + 1 - 12
        add     r6, r6, r6, lsl #1      /* a step is 24 bytes of code */
        add     r6, r10
        mov     r7, r9
        cmp     r7, #4
        it      hi
        movhi   r7, #4
        mov     r4, #1 << 31
        add     r4, #1 << 10
        mov     r3, #-1
        lsl     r5, r3, #FIELD_BITS
        push    {r4-r7}
        sub     sp, sp, #SEED
        mov     r7, r2
        mov     r2, r8
        movs    r3, #0
.irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
        str     r3, [sp, #SUMS + 4 * \sum]
.endr
        b       .Lpanel

.Lnext_panel:
        ldr     r3, [sp, #ROWS]
        ldr     r7, [sp, #FIRST_OUTPUT]
        ldr     r4, [sp, #PANEL_BYTES]
        ldr     r5, [sp, #PANEL]
        ldr     r2, [sp, #ROW_END]
        subs    r3, #4
        ble     .Lleave
        str     r3, [sp, #ROWS]
        cmp     r3, #4
        it      hi
        movhi   r3, #4
        add     r7, r3
        add     r5, r4
        add     r2, r4
        str     r7, [sp, #FIRST_OUTPUT]
        str     r5, [sp, #PANEL]
.Lpanel:                                /* r2 is ROW_END, and r7 the output */
        str     r2, [sp, #ROW_END]
        ldr     tile, [sp, #TILE]
        ldr     r5, [sp, #PANEL]
        ldr     r3, [r2, #OWN_FINISH]
        ldr     r4, [sp, #LEAST_FINISH]
        orrs    r3, r4
        str     r3, [sp, #FINISH]
        BEGIN_STRETCH r5
        START_STEP
.Lleave:
        add     sp, sp, #FRAME
        pop     {r4-r11, pc}

        .balign 4
.Lbody:
.irp left, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1
        STEP    \left
.endr
        adds    tile, #BODY_BYTES
        ldr     r2, [sp, #STRETCH_END]
        cmp     panel, r2
        bne     .Lbody
        ldr     r2, [sp, #FINISH]
        cmp     r2, #PANEL_SIGNED
        bhs     .Lnot_rectified
        FINISH_STEP 0
.Lnot_rectified:
#if TFS_WITH(SIGNED_PANELS)
        bhi     .Lspill
        FINISH_STEP 1
#endif

.Lspill:
        str     tile, [sp, #SAVED_TILE]
        SPILL_PAIR 0, r10, r11, r12, lr
        SPILL_PAIR 2, r6, r7, r8, r9
        ldr     r2, [sp, #ROW_END]
        ldr     tile, [sp, #SAVED_TILE]
        ldr     r4, [sp, #SEED]
        ldr     r5, [sp, #PANEL]
        cmp     panel, r2
        beq     .Lstore_sums
        BEGIN_STRETCH panel
        SEED_SUMS r4
        b       .Lbody

.Lstore_sums:
        BEGIN_STRETCH r5
        ldr     r7, [sp, #OUTPUT]
        ldr     r8, [sp, #LANE_OFFSETS]
        ldr     r9, [sp, #LANE_OFFSETS + 4]
        ldr     r10, [sp, #ZERO_POINT]
        ldr     r11, [sp, #ROWS_TO_STORE]
        adds    panel, #4
        add     r12, sp, #SUMS
        add     r8, r7
        add     r9, r7
        mov     lr, #0
1:      ldm     r12, {r4-r6}
        ldm     panel!, {r1-r3}
        add     r4, r1
        add     r5, r1
        add     r6, r1
        cmp     r3, #0
        bmi     .Llarge_scale
        REQUANTISE 1, r10, r4, r5, r6
.Lscaled:
        strb    r4, [r7], #1
        strb    r5, [r8], #1
        strb    r6, [r9], #1
.rept 3
        str     lr, [r12], #4
.endr
        subs    r11, #1
        bne     1b
        ldr     r7, [sp, #OUTPUT]
        LOAD_STEP
        NEXT_STEP

.Llarge_scale:                          /* shifts left by r3, and right by r1, which is 0 or 1 */
        mvn     r3, r3
        subs    r3, #1
        lsr     r1, r3, #31
        add     r3, r1
.irp sum, r4, r5, r6
        lsl     \sum, r3
        smmlar  \sum, \sum, r2, \sum
        bic     lr, r1, \sum, lsr #31
        add     \sum, lr
        asr     \sum, r1
        qadd    \sum, \sum, r10
        ssat    \sum, #8, \sum
.endr
        mov     lr, #0
        b       .Lscaled
        END_FUNCTION tfs_dsp_multiply_panels

/* One column from three sources or four. The first source's load moves them all on. */
.macro SPREAD_STEP sources
        ldrsb   r11, [r1, r6]
        ldrsb   r12, [r1, r7]
.if \sources == 4
        ldrsb   r3, [r1, r8]
.endif
        ldrsb   lr, [r1], #1
        add     lr, lr, r11, lsl #FIELD_BITS
.if \sources == 4
        add     r12, r12, r3, lsl #FIELD_BITS
.else
        add     r12, r11, r12, lsl #FIELD_BITS
.endif
        str     lr, [r0], #4
        str     r12, [r0], #4
.endm

/* r0 to r8 start as the job's fields. A run enters a body of eight steps at r9, and ends at r10.
 * The stack holds where the inner steps end, the outer steps, and how far the inner ones go. */
.macro SPREAD name, sources
        FUNCTION \name
        push    {r4-r11, lr}
        ldm     r0, {r0-r11}
        mls     r10, r3, r4, r10
        mul     r12, r3, r5
        add     r3, r0, r12
        push    {r3, r9-r12}
        subs    r4, r2
        sub     r5, r5, r2, lsl #3
        rsb     r9, r2, #0
        and     r9, r9, #7
        mov     r10, #16 + 4 * \sources /* the bytes of a step */
        adr.w   r11, 2f + 1
        mla     r9, r9, r10, r11
1:      add     r10, r1, r2
        bx      r9
2:
.rept 8
        SPREAD_STEP \sources
.endr
        cmp     r1, r10
        bne     2b
.if \sources == 4
        ldr     r3, [sp]
.endif
        add     r0, r5
        add     r1, r4
        add     r10, r1, r2
        cmp     r0, r3
        it      ne
        bxne    r9
        ldr     r10, [sp, #4]
        ldr     r11, [sp, #8]
        ldr     r12, [sp, #12]
        ldr     lr, [sp, #16]
        add     r1, r11
        add     r3, r12
        sub     r0, r3, lr
        subs    r10, #1
        strd    r3, r10, [sp]
        bne     1b
        add     sp, sp, #20
        pop     {r4-r11, pc}
        END_FUNCTION \name
.endm

        SPREAD  tfs_dsp_spread_pixels, 3
        SPREAD  tfs_dsp_spread_rows, 4

#endif
