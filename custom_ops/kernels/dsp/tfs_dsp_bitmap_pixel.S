/* The one-pixel loop for bitmaps. With a mask's bits reversed, CLZ gives the next column. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(BITMAP_PIXEL)

mask      .req  r3
columns   .req  r7
last_bits .req  r9  /* of a row's last mask, which may be shorter than a word... */
last_back .req  lr  /* ...by this many bytes */

        FUNCTION tfs_dsp_bitmap_pixel
        PIXEL_ENTER
        mov     columns, r2
        SHORT_MASK columns, last_bits, last_back
        mov     r6, #1 << 31
        b       .Lrow

.Lrow_done:
        subs    stream, stream, #4
        STORE_SUM
        beq     .Lleave
.Lrow:
        ldr     input, [sp, #INPUT]
        mov     sum, #0
        mov     left, columns
        subs    input, input, #32
.Lmask:
        ldr     mask, [stream], #4
        adds    input, input, #32
        rbit    mask, mask
        subs    left, left, #32
        bmi     .Lshort_mask
        cmp     mask, #0
.Lweights:
.rept 12
        beq     .Lmask
        clz     r2, mask
        ldrsb   r4, [input, r2]
        ldrsb   r5, [stream], #1
        smlabb  sum, r4, r5, sum
        lsr     r2, r6, r2
        bics    mask, mask, r2
.endr
        b       .Lweights

.Lshort_mask:
        cmn     left, #32
        ble     .Lrow_done
        sub     stream, stream, last_back
        ands    mask, mask, last_bits
        b       .Lweights
.Lleave:
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_bitmap_pixel

#endif
