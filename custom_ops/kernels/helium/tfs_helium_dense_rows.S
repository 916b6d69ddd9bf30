/* Dense rows times windows. Four rows at a time, it first sums every pixel and then requantises.
 *
 * VMLADAV adds 16 products to an even core register. Two rows by three pixels take six of them for
 * five loads, the largest shape that leaves a register for each pointer. Rows of up to three vectors
 * stay in registers instead, while the pixels pass one by one.
 */
#include "tfs_helium_asm.h"
#include "tfs_helium_dense.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_HELIUM_DENSE

/* The sums are r0 and r2 for the first pixel, r4 and r6, then r8 and r10. */
pixel0  .req    r1
pixel1  .req    r3
pixel2  .req    r5
row0    .req    r7
row1    .req    r9
sums    .req    r11
advance .req    r12

/* The stack frame. */
#define ROW_STARTS 0 /* two words */
#define STEPS 8      /* whole vectors in a row, after the first */
#define SUMS_END 12
#define PAIR 16      /* the offset of this pair of rows in a pixel's sums: 0 or 8 */
#define LEAD 20      /* 0 to 15: bytes that the first vector starts before the row */
#define FRAME 24
#define PRODUCT (FRAME + SAVED_ARGUMENT)

/* The first vector takes the columns that make no whole 16, and starts the sums. Each step leaves
 * its last product to the next, where it fills the gap between two loads. */
.macro SUM_TRIPLE
        ldrd    row0, row1, [sp, #ROW_STARTS]
        vpstttt
        vldrbt.s8 q2, [pixel0], #16
        vldrbt.s8 q0, [row0], #16
        vmladavt.s8 r0, q2, q0
        vldrbt.s8 q1, [row1], #16
        vmladav.s8 r2, q2, q1
        vpsttt
        vldrbt.s8 q3, [pixel1], #16
        vmladavt.s8 r4, q3, q0
        vldrbt.s8 q2, [pixel2], #16
        vmladav.s8 r6, q3, q1
        ldr     lr, [sp, #STEPS]
        vmladav.s8 r8, q2, q0
        mov     r10, #0
        WLS_ALIGNED lr, 2f
1:      vldrb.s8 q0, [row0], #16
        vmladava.s8 r10, q2, q1
        vldrb.s8 q2, [pixel0], #16
        vmladava.s8 r0, q2, q0
        vldrb.s8 q1, [row1], #16
        vmladava.s8 r2, q2, q1
        vldrb.s8 q3, [pixel1], #16
        vmladava.s8 r4, q3, q0
        vldrb.s8 q2, [pixel2], #16
        vmladava.s8 r6, q3, q1
        vmladava.s8 r8, q2, q0
        le      lr, 1b
2:      ldr     lr, [sp, #SUMS_END]
        vmladava.s8 r10, q2, q1
        strd    r0, r2, [sums], #16
        add     pixel0, pixel0, advance
        strd    r4, r6, [sums], #16
        add     pixel1, pixel1, advance
        strd    r8, r10, [sums], #16
        add     pixel2, pixel2, advance
.endm

/* Sums every pixel with two rows, whose vectors take turns from q2 on. A turn finishes the pixel
 * before its own. The rows' leads are zero, so only the first pixel's needs the predicate. */
.macro SUM_HELD vectors, last
        b       2f
        .p2align 2
1:      vldrb.s8 q0, [pixel0]
2:      vmladava.s8 r2, q1, \last
        str     r0, [sums], #16
        vmladav.s8 r0, q0, q2
        str     r2, [sums, #-12]
        vmladav.s8 r2, q0, q3
        vldrb.s8 q1, [pixel0, #16]
        vmladava.s8 r0, q1, q4
.if \vectors == 3
        vmladava.s8 r2, q1, q5
        vldrb.s8 q1, [pixel0, #32]
        vmladava.s8 r0, q1, q6
.endif
        add.w   pixel0, pixel0, r12
        le      lr, 1b
        vmladava.s8 r2, q1, \last
        strd    r0, r2, [sums]
        b       .Lsummed
.endm

/* Moves r8 on to row `next`, if that is one of the r10 that are left. */
.macro HOLD_ROW vector, next
        vpst
        vldrbt.s8 \vector, [r8]
.ifnb \next
        cmp     r10, #\next
        it      hi
        addhi   r8, r8, r6
.endif
.endm

/* q3 is the bias, q4 the multiplier and q5 the scale; q6 and q7 are the limits. */
.macro FINISH_TRIPLE output, stride, zero_point, one
        vldrw.s32 q0, [sums], #16
        vadd.i32 q0, q0, q3
        MULTIPLY_HIGH q0, q4
        vldrw.s32 q1, [sums], #16
        ROUND_AWAY q0, \one
        vadd.i32 q1, q1, q3
        SHIFT   q0, q5, \zero_point
        vldrw.s32 q2, [sums], #16
        MULTIPLY_HIGH q1, q4
        vadd.i32 q2, q2, q3
        ROUND_AWAY q1, \one
        vmax.s32 q0, q0, q6
        MULTIPLY_HIGH q2, q4
        vmin.s32 q0, q0, q7
        SHIFT   q1, q5, \zero_point
        add     r2, \output, \stride
        ROUND_AWAY q2, \one
        vmax.s32 q1, q1, q6
        SHIFT   q2, q5, \zero_point
        vmin.s32 q1, q1, q7
        add     r3, r2, \stride
        vmax.s32 q2, q2, q6
        vpstttt
        vstrbt.32 q0, [\output]
        vmint.s32 q2, q2, q7
        vstrbt.32 q1, [r2]
        vstrbt.32 q2, [r3]
        add     \output, r3, \stride
.endm

        FUNCTION tfs_helium_dense_rows
        ENTER   FRAME
        ldr     r3, [r0, #PRODUCT_COLUMNS]
        subs    r1, r3, #1
        lsrs    r1, r1, #4
        negs    r3, r3
        and     r3, r3, #15
        str     r1, [sp, #STEPS]
        str     r3, [sp, #LEAD]

.Lfour_rows:
        ldr     r8, [r0, #PRODUCT_WEIGHTS]
        ldrd    r10, r6, [r0, #PRODUCT_ROWS]
        ldr     r2, [sp, #LEAD]
        movs    r4, #0
        sub     r8, r8, r2
        mvn     r1, #0
        lsls    r1, r1, r2
        uxth    r1, r1
        vmsr    p0, r1                  /* all lanes but the lead */

/* r4 is the pair, r8 its first row, r10 the rows left, r6 the columns and r2 the lead. A lone row
 * is taken twice. */
.Ltwo_rows:
        ldrd    pixel0, r12, [r0, #PRODUCT_WINDOWS]
        ldrd    lr, sums, [r0, #PRODUCT_TRIPLES]
        subs    pixel0, pixel0, r2
        add     lr, lr, lr, lsl #1
        cmp     r6, #16
        bls     .Lone_vector
        cmp     r10, #1
        add     r9, r8, r6
        csel    r9, r8, r9, eq
        add     sums, sums, r4
        str     r4, [sp, #PAIR]
        cmp     r6, #48
        bls     .Lfew_vectors
        strd    r8, r9, [sp, #ROW_STARTS]
        add     pixel1, pixel0, r12
        add     pixel2, pixel1, r12
        add     r12, r12, r12, lsl #1
        sub     r12, r12, r6
        sub     advance, r12, r2        /* three windows, less what the loads moved */
        add     lr, sums, lr, lsl #4
        str     lr, [sp, #SUMS_END]
3:      SUM_TRIPLE
        cmp     sums, lr
        bne     3b

.Lsummed:
        ldr     r0, [sp, #PRODUCT]
        ldrd    r4, r2, [sp, #PAIR]
        ldrd    r10, r6, [r0, #PRODUCT_ROWS]
        sub     r8, row1, r2            /* the loads left row1 at the next row */
        cbnz    r4, .Lfinish
        movs    r4, #8
        subs    r10, r10, #2
        bgt     .Ltwo_rows

/* r1 to r5 are the product's first five fields, which move on by four rows. */
.Lfinish:
        ldm     r0, {r1-r5}
        vctp.32 r5
        cbz     r3, 5f
        vpst
        vldrwt.u32 q3, [r2], #16
        vdup.32 q4, r3
        b       6f
5:      mov     r12, #0                 /* gathers, as the last four may be fewer */
        vidup.u32 q0, r12, #8
        adds    r7, r2, #4
        vpstt
        vldrwt.u32 q3, [r2, q0]
        vldrwt.u32 q4, [r7, q0]
        adds    r2, r2, #32
6:      ldrd    r8, r12, [r0, #PRODUCT_MIN] /* and max */
        add     r1, r1, r6, lsl #2
        vshr.u32 q4, q4, #1
        ldrd    lr, sums, [r0, #PRODUCT_TRIPLES]
        vdup.32 q6, r8
        ldrd    r9, r10, [r0, #PRODUCT_STRIDE]
        vdup.32 q7, r12
        mov     r7, r4
        adds    r4, r4, #4
        subs    r5, r5, #4
        stm     r0, {r1-r5}
        ldr     r1, [r0, #PRODUCT_WIDE_BIASES]
        movs    r6, #1
        cmp     r1, #0
        bne     .Llook_for_wide_rows
.Lusual_rows:
        SPLIT_SCALERS q3, q5
        .p2align 2
4:      FINISH_TRIPLE r7, r9, r10, r6
        le      lr, 4b
.Lfinished:
        cmp     r5, #0
        bgt     .Lfour_rows
        LEAVE   FRAME

/* Four rows that hold a wide one shift left by q2, and right by q5. */
.Llook_for_wide_rows:
        vmov.i32 q0, #0x80
        vand    q0, q0, q3
        vaddv.u32 r2, q0
        cmp     r2, #0
        beq     .Lusual_rows
        ldrd    r2, r4, [r0, #PRODUCT_WIDE_MULTIPLIER]
        cbz     r3, 7f
        lsrs    r2, r2, #1
        vdup.32 q4, r2
7:      vmov.i32 q5, #0x7F
        vand    q5, q5, q3
        vsub.i32 q5, q5, r4
        vshr.s32 q3, q3, #8
        vshl.u32 q1, q3, #3
        vpt.i32 ne, q0, zr
        vldrwt.u32 q2, [r1, q1]
        vpsel   q3, q2, q3
        vmov.i32 q2, #0
        vmax.s32 q2, q2, q5
        vsub.i32 q5, q5, q2
        adds    r2, r5, #4
        vctp.32 r2
        add     lr, lr, lr, lsl #1
        .p2align 2
8:      vldrw.s32 q0, [sums], #16
        vadd.i32 q0, q0, q3
        vshl.s32 q0, q0, q2
        MULTIPLY_HIGH q0, q4
        SHIFT_ANY q0, q5, r10, q1
        vmax.s32 q0, q0, q6
        vmin.s32 q0, q0, q7
        vpst
        vstrbt.32 q0, [r7]
        add.w   r7, r7, r9
        le      lr, 8b
        b       .Lfinished

.Lfew_vectors:
        vpsttt
        vldrbt.s8 q2, [r8], #16
        vldrbt.s8 q3, [row1], #16
        vldrbt.s8 q0, [pixel0]
        sub     sums, sums, #16
        vldrb.s8 q4, [r8], #16
        cmp     r6, #32
        vldrb.s8 q5, [row1], #16
        bhi     9f
        SUM_HELD 2, q5
9:      vldrb.s8 q6, [r8]
        vldrb.s8 q7, [row1], #16
        SUM_HELD 3, q7

/* All four rows at once. A turn stores the last two sums of the pixel before its own. */
.Lone_vector:
        HOLD_ROW q2, 1
        HOLD_ROW q3, 2
        HOLD_ROW q4, 3
        HOLD_ROW q5
        sub     sums, sums, #16
        .p2align 2
1:      vpst
        vldrbt.s8 q0, [pixel0]
        vmladav.s8 r2, q0, q2
        strd    r8, r10, [sums, #8]
        vmladav.s8 r4, q0, q3
        add.w   pixel0, pixel0, r12
        vmladav.s8 r8, q0, q4
        strd    r2, r4, [sums, #16]!
        vmladav.s8 r10, q0, q5
        le      lr, 1b
        strd    r8, r10, [sums, #8]
        b       .Lfinish
        END_FUNCTION tfs_helium_dense_rows

#endif
