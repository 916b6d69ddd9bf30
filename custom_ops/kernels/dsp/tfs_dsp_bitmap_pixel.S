/* The one-pixel loop for bitmaps. With a mask's bits reversed, CLZ gives the next column. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH_BITMAP_PIXEL

mask      .req  r3
columns   .req  r7
last_bits .req  r9  /* of a row's last mask, which may be shorter than a word... */
last_back .req  lr  /* ...by this many bytes */

        FUNCTION tfs_dsp_bitmap_sums
        PIXEL_ENTER
        mov     columns, r2
        SHORT_MASK columns, last_bits, last_back
        mov     r6, #1 << 31
.Lrow:
        ldr     input, [sp, #INPUT]
        mov     sum, #0
        mov     left, columns
        b       .Lmask

.Lweights:
.rept 8
        clz     r2, mask
        ldrsb   r4, [input, r2]
        ldrsb   r5, [stream], #1
        smlabb  sum, r4, r5, sum
        lsr     r2, r6, r2
        bics    mask, mask, r2
        beq     .Lnext_mask
.endr
        b       .Lweights
.Lnext_mask:
        adds    input, input, #32
        subs    left, left, #32
        ble     .Lrow_done
.Lmask:
        ldr     mask, [stream], #4
        rbit    mask, mask
        cmp     left, #32
        itt     lt
        andlt   mask, mask, last_bits
        sublt   stream, stream, last_back
        cmp     mask, #0
        bne     .Lweights
        b       .Lnext_mask
.Lrow_done:
        STORE_SUM
        bne     .Lrow
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_bitmap_sums

#endif
