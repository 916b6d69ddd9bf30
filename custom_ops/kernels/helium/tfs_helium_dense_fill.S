/* The loops that fill the dense driver's room: see tfs_helium_dense.h. */
#include "tfs_helium_asm.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_HELIUM_DENSE

/* Copies a vector of each run of a line, from r11 bytes into it. */
.macro COPY_LINE predicated
        add     r9, r0, r11
        add     r10, r1, r11
        DLS_ALIGNED r3
.if \predicated
9:      vpstt
        vldrbt.8 q0, [r10]
        vstrbt.8 q0, [r9]
        add.w   r10, r10, r5
.else
9:      vldrb.8 q0, [r10]
        add.w   r10, r10, r5
        vstrb.8 q0, [r9]
.endif
        add.w   r9, r9, r4
        le      lr, 9b
.endm

/* r0 to r8 are the fields in order. The inner loop goes across a line's runs, which are copied from
 * their ends, unless each has more vectors than there are runs. */
        FUNCTION tfs_helium_copy_runs
        push    {r4-r11, lr}
        ldm     r0, {r0-r8}
        vctp.8  r2
1:      subs    r11, r2, #16
        ble     3f
        cmp     r2, r3, lsl #4
        bhi     5f
2:      COPY_LINE 0
        subs    r11, r11, #16
        bgt     2b
3:      mov     r11, #0
        COPY_LINE 1
4:      add     r0, r0, r7
        add     r1, r1, r8
        subs    r6, r6, #1
        bne     1b
        pop     {r4-r11, pc}

5:      sub     r11, r3, #1
6:      mla     r10, r11, r5, r1
        mla     r9, r11, r4, r0
        DLSTP_ALIGNED 8, r2
7:      vldrb.8 q0, [r10], #16
        vstrb.8 q0, [r9], #16
        letp    lr, 7b
        subs    r11, r11, #1
        bpl     6b
        b       4b
        END_FUNCTION tfs_helium_copy_runs

#if TFS_WITH(BITMAP_TILE)
stream  .req    r0
weights .req    r1
rows    .req    r2
columns .req    r3
mask    .req    r4      /* reversed, so that CLZ finds the next column */
left    .req    r5      /* columns of the row, from this mask on */
top_bit .req    r6
width   .req    r7

        FUNCTION tfs_helium_expand_bitmap
        push    {r4-r8, lr}
        mov     top_bit, #1 << 31
1:      mov     left, columns
2:      ldr     mask, [stream], #4
        mov     width, #32
        rbit    mask, mask
        cmp     left, #32
        blo     5f
3:      cbz     mask, 4f
        clz     r12, mask
        ldrb    lr, [stream], #1
        lsr     r8, top_bit, r12
        eor     mask, mask, r8
        strb    lr, [weights, r12]
        le      3b
4:      add     weights, weights, width
        subs    left, left, width
        bne     2b
        subs    rows, rows, #1
        bne     1b
        pop     {r4-r8, pc}

5:      mov     width, left             /* a short last mask */
        rsb     r12, left, #32
        sub     stream, stream, r12, lsr #3
        lsr     mask, mask, r12
        lsl     mask, mask, r12
        b       3b
        END_FUNCTION tfs_helium_expand_bitmap
#endif

#endif
