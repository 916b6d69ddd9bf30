/* One-pixel loops for the row-wise four-bit schemes.
 *
 * One AND with a shift takes two nibbles to the tops of a word's halves, where the 16-bit
 * multiplies read them as 4,096 times their signed values.
 */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && (TFS_WITH(NIBBLES_PIXEL) || TFS_WITH(NIBBLE_BITMAP_PIXEL) || \
                TFS_WITH(NIBBLE_CSR4_PIXEL) || TFS_WITH(NIBBLE_CSR8_PIXEL))

#define TOP_NIBBLES 0xF000F000
#define TOP_SHIFT 12

#if TFS_WITH(NIBBLES_PIXEL) && !TFS_HELIUM

#define WORD_CODE 116 /* bytes of a step */

/* The three rows' words are r4 to r6, their sums r8 to r10, and r11 is the bytes of a row. */
.macro NIBBLE_PAIRS inputs, shift
        and     r7, lr, r4, lsl #\shift
        smlad   r8, \inputs, r7, r8
        and     r7, lr, r5, lsl #\shift
        smlad   r9, \inputs, r7, r9
        and     r7, lr, r6, lsl #\shift
        smlad   r10, \inputs, r7, r10
.endm

/* tfs_dsp_nibbles.c has its contract. The frame holds a triple's first `input`, its way into the
 * body, its sums, their end, and the step to the next triple. */
        FUNCTION tfs_dsp_nibble_triples
        push    {r4-r11, lr}
        ldm     r0, {r0-r4, r11}
        add     r12, r1, r2, lsl #4
        sub     r5, r11, r2, lsl #2
        add     r5, r5, r11, lsl #1     /* from the end of one triple's words to the next one's */
        negs    r2, r2
        and     r2, r2, #3
        sub     r1, r1, r2, lsl #4
        movs    r7, #WORD_CODE
        adr.w   r6, .Ltriple_first + 1
        mla     r2, r2, r7, r6
        push    {r1-r5}
        mov     lr, #TOP_NIBBLES
.Ltriple:
        mov     r8, #0
        mov     r9, r8
        mov     r10, r8
        bx      r2
.Ltriple_first:
.irp word, 0, 1, 2, 3
        ldr     r2, [input, #16 * \word]
        ldr     r3, [input, #16 * \word + 4]
        ldr     r5, [stream, r11]
        ldr     r6, [stream, r11, lsl #1]
        ldr     r4, [stream], #4
        NIBBLE_PAIRS r2, 12
        NIBBLE_PAIRS r3, 8
        ldr     r2, [input, #16 * \word + 8]
        ldr     r3, [input, #16 * \word + 12]
        NIBBLE_PAIRS r2, 4
        NIBBLE_PAIRS r3, 0
.endr
        adds    input, #64
        cmp     input, r12
        bne     .Ltriple_first
        ldm     sp, {r1-r5}
        add     stream, r5
        ldm     r3, {r5-r7}
        add     r5, r5, r8, asr #TOP_SHIFT
        add     r6, r6, r9, asr #TOP_SHIFT
        add     r7, r7, r10, asr #TOP_SHIFT
        stm     r3!, {r5-r7}
        str     r3, [sp, #8]
        cmp     r3, r4
        bne     .Ltriple
        add     sp, sp, #20
        pop     {r4-r11, pc}
        END_FUNCTION tfs_dsp_nibble_triples

#endif

#if TFS_WITH(NIBBLE_BITMAP_PIXEL)

/* A step that empties the mask calls for the next, as in tfs_dsp_nibble_bitmap_tile.S. */
mask    .req    r3 /* reversed, so that CLZ gives the next column */
values  .req    r5
top_bit .req    r6
masks   .req    r7
columns .req    r9

#define BIT_CODE 26 /* bytes of a step */

        FUNCTION tfs_dsp_nibble_bitmap_pixel
        PIXEL_ENTER
        mov     columns, r2
        mov     top_bit, #1 << 31
        b       .Lrow

.Lshort_mask:
        rsb     r2, left, #0            /* how many bits are not its own; 32 or more after a row */
        subs    masks, #4               /* so that the load that ends the row stays within it */
        lsrs    mask, r2
        lsls    mask, r2
        it      ne
        bxne    lr
        adr.w   r2, .Lbits_end + 1      /* gives back the bytes that no step has begun */
        movw    r3, #65536 / (2 * BIT_CODE) + 1
        sub     r2, r2, lr
        muls    r2, r3
        sub     stream, stream, r2, lsr #16
        STORE_SUM
        beq     .Lleave
.Lrow:
        add     r2, columns, #7
        mov     masks, stream
        add     stream, stream, r2, lsr #3
        mov     sum, #0
        mov     left, columns
        adr.w   lr, .Lbits + 1
        ldr     input, [sp, #INPUT]
        ldr     values, [stream], #4
        subs    input, #32
.Lnext_mask:
        ldr     mask, [masks], #4
        adds    input, #32
        rbit    mask, mask
        subs    left, left, #32
        bmi     .Lshort_mask
        cmp     mask, #0
        it      ne
        bxne    lr
        b       .Lnext_mask

.Lbits:
.irp i, 0, 1, 2, 3, 4, 5, 6, 7
        clz     r2, mask
        sbfx    lr, values, #4 * \i, #4
        ldrsb   r4, [input, r2]
        lsr     r2, top_bit, r2
        mla     sum, r4, lr, sum
        bics    mask, r2
        it      eq
        bleq    .Lnext_mask
.endr
.Lbits_end:
        ldr     values, [stream], #4
        b       .Lbits
.Lleave:
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_nibble_bitmap_pixel

#endif

/* Loads the inputs that the four bytes of r7 step to, into r2 to r5. `input` ends at the last, and
 * the first lies `offset` past its place, the second `offset` + `rise`, and so on. `between` is
 * an instruction that may write r7. */
.macro GATHER_FOUR offset, rise, between:vararg
        uxtab   r2, input, r7
        uxtab   r3, r2, r7, ror #8
        uxtab   r4, r3, r7, ror #16
        uxtab   input, r4, r7, ror #24
        \between
        ldrsb   r2, [r2, #\offset]
        ldrsb   r3, [r3, #\offset + \rise]
        ldrsb   r4, [r4, #\offset + 2 * \rise]
        ldrsb   r5, [input, #\offset + 3 * \rise]
.endm

#if TFS_WITH(NIBBLE_CSR4_PIXEL)

/* The sum is r8 and r9, times 4,096. `input` takes the one column that each entry adds for a whole
 * body at once. r11 and lr hold masks, so `sums_end` and the row's end are on the stack. */
#define BODY_ENTRIES 16
#define ROW_END 0
#define SUMS_END 4
#define FRAME 8

.macro LONE_ENTRY
        ldrb    r3, [stream], #1
        add     input, input, r3, lsr #4
        lsls    r3, #28
        ldrsb   r4, [input], #1
        smlalbt r8, r9, r4, r3
.endm

.macro STEP_FOUR left
        and     r7, r11, r6, lsr #4
        and     r12, lr, r6, lsl #4
        GATHER_FOUR -\left, 1, and r7, lr, r6, lsl #12
        ldr     r6, [stream, #4]!
        smlalbb r8, r9, r2, r7
        smlalbb r8, r9, r3, r12
        smlalbt r8, r9, r4, r7
        smlalbt r8, r9, r5, r12
.endm

        FUNCTION tfs_dsp_nibble_csr4_pixel
        PIXEL_ENTER
        push    {r10, sums_end}
        mov     r11, #0x0F0F0F0F
        mov     lr, #TOP_NIBBLES
        b       .Lgaps_row
.Lgaps_whole:
        adds    input, #BODY_ENTRIES
.Lgaps_body:
        UNROLLED gaps, BODY_ENTRIES, 4, STEP_FOUR
        ldr     r2, [sp, #ROW_END]
        ldr     r3, [sp, #SUMS_END]
        cmp     stream, r2
        bne     .Lgaps_whole
        lsr     r8, r8, #TOP_SHIFT
        orr     r8, r8, r9, lsl #32 - TOP_SHIFT
        str     r8, [sums], #4
        cmp     sums, r3
        beq     .Lgaps_leave
.Lgaps_row:
        ldr     input, [sp, #FRAME + INPUT]
        ldrb    r2, [stream], #1
        mov     r8, #0
        mov     r9, r8
        cmp     r2, #255
        it      eq
        ldrheq  r2, [stream], #2
        adds    r3, stream, r2
        str     r3, [sp, #ROW_END]
        lsls    r3, r2, #31
        bpl     1f
        LONE_ENTRY
1:      lsls    r3, r2, #30
        bpl     2f
        LONE_ENTRY
        LONE_ENTRY
2:      and     r2, r2, #BODY_ENTRIES - 4
        ldr     r6, [stream]
        add     input, r2
        adr.w   r3, .Lgaps_0 + 1
        sub     r3, r3, r2, lsl #4      /* four entries take 64 bytes of code */
        bx      r3
.Lgaps_leave:
        add     sp, sp, #FRAME
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_nibble_csr4_pixel

#endif

#if TFS_WITH(NIBBLE_CSR8_PIXEL)

/* Multiplies r2 to r5 by four nibbles of r6. */
.macro MULTIPLY_FOUR first
        .set    .Lbit, 4 * \first
.irp x, r2, r3, r4, r5
        sbfx    r9, r6, #.Lbit, #4
        mla     sum, \x, r9, sum
        .set    .Lbit, .Lbit + 4
.endr
.endm

/* `left` counts the groups, and `stream` is at the last word that has been used. */
        FUNCTION tfs_dsp_nibble_csr8_pixel
        PIXEL_ENTER
.Lsteps_row:
        ldr     input, [sp, #INPUT]
        ldr     r6, [stream]
        mov     sum, #0
        uxth    left, r6
        add     left, left, #3
        lsrs    left, left, #3
        bcc     1f
        ldr     r7, [stream, #4]!
        GATHER_FOUR 0, 0
        MULTIPLY_FOUR 4
1:      beq     3f
2:      ldr     r7, [stream, #8]
        GATHER_FOUR 0, 0
        ldr     r6, [stream, #4]
        ldr     r7, [stream, #12]!
        MULTIPLY_FOUR 0
        GATHER_FOUR 0, 0
        MULTIPLY_FOUR 4
        subs    left, left, #1
        bne     2b
3:      adds    stream, #4
        STORE_SUM
        bne     .Lsteps_row
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_nibble_csr8_pixel

#endif
#endif
