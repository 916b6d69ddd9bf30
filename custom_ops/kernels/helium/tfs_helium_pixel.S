/* Loops for one pixel. A format supplies one macro, which sums a row into an even core register.
 * Four rows' sums then make a vector, and are requantised together.
 */
#include "tfs_helium_asm.h"

#if TFS_HELIUM && (TFS_WITH(DENSE_PIXEL) || TFS_WITH(BLOCK_PIXEL) || TFS_WITH(CSR16_PIXEL))

/* The sums are r6, r8, r10 and r12. r3, r7, r9 and r11 are the format's; r3 and r9 start as the
 * second and third arguments. q4 is the multiplier, q5 the scale, and q6 and q7 the range. */
stream  .req    r0
tile    .req    r1
output  .req    r2
scaler  .req    r4
rows    .req    r5
input   .req    r7
gap     .req    r11

/* The stack frame. */
#define ZERO_POINT 0
#define COLUMNS 4
#define MULTIPLIER 8
#define TILE 12
#define FRAME 16

.macro DENSE_ROW sum
        ldr     lr, [sp, #COLUMNS]
        mov     r3, stream
        mov     input, tile
        add     stream, stream, lr
        mov     \sum, #0
        DLSTP_ALIGNED 8, lr
1:      vldrb.s8 q0, [input], #16
        vldrb.s8 q1, [r3], #16
        vmladava.s8 \sum, q0, q1
        letp    lr, 1b
.endm

/* Four rows share each load of the input. */
.macro DENSE_FOUR_ROWS
        ldr     lr, [sp, #COLUMNS]
        mov     r6, #0
        mov     r8, #0
        mov     r10, #0
        mov     r12, #0
        mov     r3, stream
        add     r7, r3, lr
        add     r9, r7, lr
        add     r11, r9, lr
        add     stream, r11, lr
        DLSTP_ALIGNED 8, lr
1:      vldrb.s8 q0, [tile], #16
        vldrb.s8 q1, [r3], #16
        vmladava.s8 r6, q0, q1
        vldrb.s8 q2, [r7], #16
        vmladava.s8 r8, q0, q2
        vldrb.s8 q1, [r9], #16
        vmladava.s8 r10, q0, q1
        vldrb.s8 q2, [r11], #16
        vmladava.s8 r12, q0, q2
        letp    lr, 1b
        ldr     tile, [sp, #TILE]
.endm

/* Blocks of one row and 2^log_width columns that tile the row, with one-byte counts. */
.macro BLOCK_ROW sum, log_width, lane
        ldrb    lr, [stream], #1
        mov     input, tile
        mov     \sum, #0
        WLS_ALIGNED lr, 2f
1:      ldrb    gap, [stream], #1
        vldrb.\lane q0, [stream], #1 << \log_width
        add     input, input, gap, lsl #\log_width
        vldrb.\lane q1, [input], #1 << \log_width
        vmladava.\lane \sum, q0, q1
        le      lr, 1b
2:
.endm

.macro BLOCK16_ROW sum
        BLOCK_ROW \sum, 4, s8
.endm

.macro BLOCK8_ROW sum
        BLOCK_ROW \sum, 3, s16
.endm

.macro BLOCK4_ROW sum
        BLOCK_ROW \sum, 2, s32
.endm

.macro BEGIN_COUNTED_ROW sum
        ldrb    lr, [stream], #1
        mov     \sum, #0
        cmp     lr, #255
        it      eq
        ldrheq  lr, [stream], #2
.endm

/* Any blocks of one row: r3 is their width, up to 16, and r9 the unit of their gaps. */
.macro ANY_BLOCK_ROW sum
        BEGIN_COUNTED_ROW \sum
        mov     input, tile
        WLS_ALIGNED lr, 2f
1:      ldrb    gap, [stream], #1
        vpst
        vldrbt.s8 q0, [stream]
        mla     input, gap, r9, input
        add.w   stream, stream, r3
        vpst
        vldrbt.s8 q1, [input]
        vmladava.s8 \sum, q0, q1
        add.w   input, input, r9
        le      lr, 1b
2:
.endm

/* A group gathers its four inputs. Its columns may be unaligned, so each loads as two widened
 * bytes, which the multiplier in r3 joins in the top half of their word. */
.macro CSR16_ROW sum
        BEGIN_COUNTED_ROW \sum
        WLS_ALIGNED lr, 2f
1:      vldrb.u16 q0, [stream], #12
        vmul.i32 q0, q0, r3
        vldrb.s32 q1, [stream, #-4]
        vshr.u32 q0, q0, #16
        vldrb.s32 q2, [tile, q0]
        vmladava.s32 \sum, q1, q2
        le      lr, 1b
2:
.endm

.macro CSR16_SETUP
        mov     r3, #1 << 16
        add     r3, r3, #1 << 8
.endm

.macro ANY_BLOCK_SETUP
        vctp.8  r3
.endm

/* From sums in q0 and biases in q3 to a clamped byte in each word of q0. */
.macro REQUANTISE
        vadd.i32 q0, q0, q3
        MULTIPLY_HIGH q0, q4
        ldr     r6, [sp, #ZERO_POINT]
        mov     r8, #1
        ROUND_AWAY q0, r8
        SHIFT   q0, q5, r6
        vmax.s32 q0, q0, q6
        vmin.s32 q0, q0, q7
.endm

/* `setup` runs once. `four_rows`, if given, stands for four uses of `row`. */
.macro PIXEL_LOOP name, row, setup, four_rows
        FUNCTION \name
        ENTER   FRAME
        mov     r9, r2
        mov     r12, r1
        ldrd    r1, r2, [r0, #TFS_JOB_LOW]
        vdup.32 q6, r1
        vdup.32 q7, r2
        ldm     r0, {r0-r8}
        mov     r3, r12
        strd    r6, r7, [sp, #ZERO_POINT]
        strd    r8, tile, [sp, #MULTIPLIER]
        \setup
        /* Right for every row of a layer with one multiplier. */
        ldr     r6, [scaler]
        lsr     r8, r8, #1
        vdup.32 q4, r8
        vdup.32 q3, r6
        SPLIT_SCALERS q3, q5
        subs    rows, rows, #4
        blo     .L\name\()_last_rows

.L\name\()_four_rows:
.ifb \four_rows
  .irp sum, r6, r8, r10, r12
        \row    \sum
  .endr
.else
        \four_rows
.endif
        ldr     lr, [sp, #MULTIPLIER]
        vmov    q0[2], q0[0], r6, r10
        cmp     lr, #0
        beq     .L\name\()_own_scales
        vldrw.u32 q3, [scaler], #16
        vshr.s32 q3, q3, #8
.L\name\()_finish:
        subs    rows, rows, #4
        vmov    q0[3], q0[1], r8, r12
        REQUANTISE
        vstrb.32 q0, [output], #4
        bhs     .L\name\()_four_rows

.L\name\()_last_rows:
        adds    rows, rows, #4
        beq     .L\name\()_leave
.L\name\()_one_row:
        \row    r12
        ldr     r8, [sp, #MULTIPLIER]
        ldr     r6, [scaler], #4
        cmp     r8, #0
        it      eq
        ldreq   r8, [scaler], #4
        vdup.32 q3, r6
        lsr     r8, r8, #1
        vdup.32 q4, r8
        SPLIT_SCALERS q3, q5
        vdup.32 q0, r12
        REQUANTISE
        vmov    r6, s0
        strb    r6, [output], #1
        subs    rows, rows, #1
        bne     .L\name\()_one_row
.L\name\()_leave:
        ldr     r1, [sp, #FRAME + SAVED_ARGUMENT]
        str     stream, [r1, #TFS_JOB_STREAM]
        LEAVE   FRAME

.L\name\()_own_scales:
        vld20.32 {q3, q4}, [scaler]
        vld21.32 {q3, q4}, [scaler]!
        vshr.u32 q4, q4, #1
        SPLIT_SCALERS q3, q5
        b       .L\name\()_finish
        END_FUNCTION \name
.endm

#if TFS_WITH(DENSE_PIXEL)
        PIXEL_LOOP tfs_helium_dense_pixel, DENSE_ROW, four_rows=DENSE_FOUR_ROWS
#endif
#if TFS_WITH(BLOCK_PIXEL)
        PIXEL_LOOP tfs_helium_block16_pixel, BLOCK16_ROW
        PIXEL_LOOP tfs_helium_block8_pixel, BLOCK8_ROW
        PIXEL_LOOP tfs_helium_block4_pixel, BLOCK4_ROW
        PIXEL_LOOP tfs_helium_any_blocks, ANY_BLOCK_ROW, ANY_BLOCK_SETUP
#endif
#if TFS_WITH(CSR16_PIXEL)
        PIXEL_LOOP tfs_helium_csr16_pixel, CSR16_ROW, CSR16_SETUP
#endif

#endif
