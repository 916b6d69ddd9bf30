/* One-pixel loops for slabs whose bytes are places in the input. */
#include "tfs_dsp_slabs.h"

#if TFS_DSP && (TFS_WITH(WORD_CSR8) || TFS_WITH(WORD_QUAD))

item_code .req  r9  /* the bytes of code for each item of the body */
body_end  .req  lr

#define ITEMS 16

/* While a body runs, `bytes` is already at its end. */
.macro STEP_SINGLES left
        ldrb    r2, [bytes, #-4 * \left]
        ldrb    r3, [bytes, #1 - 4 * \left]
        ldrb    r4, [bytes, #2 - 4 * \left]
        ldrb    r5, [bytes, #3 - 4 * \left]
.irp x, r2, r3, r4, r5
        ldrsb   \x, [input, \x]
.endr
        ldr     r6, [stream], #4
        DOT_GATHERED r2, r3, r4, r5, r6, r7
.endm

.macro STEP_BLOCKS left
        ldrb    r2, [bytes, #-\left]
        ldrb    r3, [bytes, #1 - \left]
        ldr     r5, [stream, #4]
        ldr     r2, [input, r2, lsl #2]
        ldr     r3, [input, r3, lsl #2]
        ldr     r4, [stream], #8
        DOT     sum, r2, r4, r6, r7
        DOT     sum, r3, r5, r6, r7
.endm

/* Takes the first of an odd count of blocks, and keeps the flags. */
.macro LONE_BLOCK
        ldrb    r3, [bytes], #1
        sub     r2, r2, #1
        ldr     r3, [input, r3, lsl #2]
        ldr     r4, [stream], #4
        DOT     sum, r3, r4, r6, r7
.endm

/* Enters the body for the count in r2. */
.macro ENTER_BODY log_places
        add     bytes, bytes, r2, lsl #\log_places
        mls     r2, r2, item_code, body_end
        bx      r2
.endm

/* An item has 2^log_places places, and a slab is `width` columns wide. A row jumps into the body
 * for its count's remainder. The carry is set only while whole bodies follow. */
.macro PLACES_PIXEL name, log_places, width, per_step, step, lone
        FUNCTION \name
        PIXEL_ENTER
        ZERO_SUMS
        adr.w   body_end, .L\name\()_0 + 1
        STEP_CODE item_code, .L\name\()_body, .L\name\()_0, ITEMS
.L\name\()_slab:
        push    {r2, sums}
        OPEN_SLAB
        cmn     r2, #0                  /* clears the carry */
        b       .L\name\()_row
.L\name\()_whole:
        add     bytes, bytes, #ITEMS << \log_places
        subs    left, left, #ITEMS
.L\name\()_body:
        UNROLLED \name, ITEMS, \per_step, \step
        bcs     .L\name\()_whole
        str     sum, [sums], #4
.L\name\()_row:
        ldr     sum, [sums]
        ldrb    r2, [bytes], #1
        tst     r2, #256 - ITEMS + \per_step - 1
        bne     .L\name\()_odd_or_long
        ENTER_BODY \log_places

.L\name\()_odd_or_long:
        subs    left, r2, #ITEMS
.if \per_step == 2
        bcs     2f
1:      \lone
        ENTER_BODY \log_places
.endif
2:      teq     r2, #255
        beq     3f
        and     r2, r2, #ITEMS - 1
.if \per_step == 2
        tst     r2, #1
        bne     1b
.endif
        ENTER_BODY \log_places

3:
        CLOSE_SLAB 1
        pop     {r2, sums}
        add     input, input, #\width
        subs    r2, r2, #\width
        bgt     .L\name\()_slab
        PIXEL_LEAVE
        END_FUNCTION \name
.endm

#if TFS_WITH(WORD_CSR8)
        PLACES_PIXEL tfs_dsp_word_csr8, 2, TFS_SLAB_PLACES, 1, STEP_SINGLES
#endif
#if TFS_WITH(WORD_QUAD)
        PLACES_PIXEL tfs_dsp_word_quad, 0, (4 * TFS_SLAB_PLACES), 2, STEP_BLOCKS, LONE_BLOCK
#endif

#endif
