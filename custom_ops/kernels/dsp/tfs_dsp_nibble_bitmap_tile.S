/* The tile loop for bitmaps with four-bit values. A step that empties the mask calls for the next,
 * so the body always takes one word of values, and the return address tells how far a row got. */
#include "tfs_dsp_nibble_tile.h"

#if TFS_DSP && TFS_WITH(NIBBLE_BITMAP_TILE)

mask    .req    r4 /* reversed, so that CLZ gives the gap to the next weight */
values  .req    r6

#define STEP_CODE(words) (22 + 5 * (words)) /* bytes */
#define LOADED r2, r3, r8, r10
#define NEXT_MASK OWN(0)
#define NEXT_FIRST OWN(1) /* `column` for that mask */
#define LAST_FIRST OWN(2) /* and for a row's last, which may be shorter than a word */
#define LAST_BITS OWN(3)
#define FIRST_WORD OWN(4) /* where that of a row's values ends */
#define MASK_BYTES BOTH_LANES

.macro BITMAP_TILE name, words
        FUNCTION \name
        TILE_ENTER
        sub     r2, r8, #1
        lsrs    r3, r2, #3
        adds    r3, #1
        bic     r2, r2, #31
        ADD_COLUMNS \words, r2
        str     r3, [sp, #MASK_BYTES]
        SHORT_MASK r8, r2, r3
        strd    column, r2, [sp, #LAST_FIRST]
        CLEAR_CARRIED \words
        b       .L\name\()_start

.L\name\()_last_mask:
        bne     .L\name\()_done
        ldr     r3, [sp, #LAST_BITS]
        str     column, [sp, #NEXT_MASK] /* somewhere safe, for the load that ends the row */
        ands    mask, r3
        it      ne
        bxne    lr
.L\name\()_done:                        /* gives back the bytes that no step has begun */
        adr.w   r2, .L\name\()_body_end + 1
        movw    r3, #65536 / (2 * STEP_CODE(\words)) + 1
        sub     r2, r2, lr
        muls    r2, r3
        sub     stream, stream, r2, lsr #16
        FINISH_LANES \name, \words
.L\name\()_start:
        SEED_LANES \words
        ldr     r3, [sp, #MASK_BYTES]
        ldr     column, [sp, #TILE]
        str     r12, [sp, #BIAS_WORD]
        mov     r2, stream
        add     stream, r3
        adr.w   lr, .L\name\()_body + 1
        ldr     values, [stream], #4
        str     stream, [sp, #FIRST_WORD]
        b       .L\name\()_take_mask

.L\name\()_next_mask:
        ldr     r2, [sp, #NEXT_MASK]
        ldr     column, [sp, #NEXT_FIRST]
.L\name\()_take_mask:
        ldr     r3, [sp, #LAST_FIRST]
        ldr     mask, [r2], #4
        str     r2, [sp, #NEXT_MASK]
        add     r2, column, #4 * \words * 32
        str     r2, [sp, #NEXT_FIRST]
        rbit    mask, mask
        cmp     column, r3
        bpl     .L\name\()_last_mask
        cmp     mask, #0
        it      ne
        bxne    lr
        b       .L\name\()_next_mask

.L\name\()_carry:
        CARRY   \words, LOADED
.L\name\()_body:
.irp i, 0, 1, 2, 3, 4, 5, 6, 7
        clz     r2, mask
        ADD_COLUMNS \words, r2
        lsls    mask, r2
        sbfx    weight, values, #4 * \i, #4
        NEXT_COLUMN \words, LOADED
        lsls    mask, #1
        it      eq
        bleq    .L\name\()_next_mask
.endr
.L\name\()_body_end:
        ldr     r2, [sp, #FIRST_WORD]
        ldr     values, [stream], #4
        subs    r2, stream, r2
        lsls    r2, #28
        bne     .L\name\()_body
        b       .L\name\()_carry
        NIBBLES_LEAVE \name, \words
        END_FUNCTION \name
.endm

        BITMAP_TILE tfs_dsp_nibble_bitmap_tile8, 4
        BITMAP_TILE tfs_dsp_nibble_bitmap_tile4, 2

#endif
