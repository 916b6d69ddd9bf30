/* The one-pixel loop for bitmaps. With a mask's bits reversed, CLZ gives the next column. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(BITMAP_PIXEL)

mask      .req  r3
top_bit   .req  r7
last_bits .req  r9  /* of a row's last mask, which may be shorter than a word... */
last_back .req  lr  /* ...by this many bytes */

/* Takes the first column out of the mask, and sets Z if it was the last. */
.macro NEXT_COLUMN column
        clz     \column, mask
        lsr     r5, top_bit, \column
        bics    mask, mask, r5
.endm

        FUNCTION tfs_dsp_bitmap_pixel
        PIXEL_ENTER
        push    {r2}
        SHORT_MASK r2, last_bits, last_back
        mov     top_bit, #1 << 31
        b       .Lrow

.Lrow_done:
        subs    stream, stream, #4
        STORE_SUM
        beq     .Lleave
.Lrow:
        ldr     input, [sp, #4 + INPUT]
        ldr     left, [sp]
        mov     sum, #0
        subs    input, input, #32
        b       .Lmask
.Llast_weight:
        ldrsb   r2, [input, r2]
        ldrsb   r5, [stream], #1
        smlabb  sum, r2, r5, sum
.Lmask:
        ldr     mask, [stream], #4
        adds    input, input, #32
        rbit    mask, mask
        subs    left, left, #32
        bmi     .Lshort_mask
        cmp     mask, #0
.Lweights:
.rept 4
        beq     .Lmask
        NEXT_COLUMN r2
        beq     .Llast_weight
        NEXT_COLUMN r4
        ldrsb   r2, [input, r2]
        ldrsb   r4, [input, r4]
        ldrsb   r5, [stream, #1]
        ldrsb   r6, [stream], #2
        smlabb  sum, r2, r6, sum
        smlabb  sum, r4, r5, sum
.endr
        b       .Lweights

.Lshort_mask:
        cmn     left, #32
        ble     .Lrow_done
        sub     stream, stream, last_back
        ands    mask, mask, last_bits
        b       .Lweights
.Lleave:
        add     sp, sp, #4
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_bitmap_pixel

#endif
