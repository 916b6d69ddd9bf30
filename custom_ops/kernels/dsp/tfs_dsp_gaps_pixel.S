/* One-pixel loops for slabs with 4-bit gaps. One mask turns a word of gaps into four bytes, and
 * UXTAB adds a byte to an address, so an entry's place takes little more than one instruction.
 *
 * A line's count is of pairs. Up to three come as single bytes, and the rest as groups of four.
 */
#include "tfs_dsp_slabs.h"

#if TFS_DSP && (TFS_WITH(WORD_CSR4) || TFS_WITH(WORD_CSC))

/* `at` adds up the gaps. It takes the one place that each entry adds a group at a time, as a load
 * writes it back, and runs a little ahead to make that possible. Offsets give the difference back. */
at      .req    r1
gaps    .req    r9  /* the next word of `stream` */
nibbles .req    lr  /* the mask */

#define PAIRS 16 /* in a body */

/* The pairs that come as single bytes. `bytes` is at the first, whose gaps are in r7. The macro
 * `pair` keeps the flags, and takes the number of entries before it that `at` has not counted. */
.macro LOOSE_PAIRS pair, entry_bytes
        lsls    r2, left, #31
        bcc     1f
        \pair   0
        \pair   2
        add     at, at, #4 * \entry_bytes
1:      bpl     2f
        \pair   0
        add     at, at, #2 * \entry_bytes
2:
.endm

#if TFS_WITH(WORD_CSR4)

/* `at` is four bytes past the last entry's input. */
.macro ROW_PAIR before
        and     r2, r7, #15
        add     r2, r2, at
        add     at, r2, r7, lsr #4
        ldrsb   r2, [r2, #\before - 3]
        ldrsb   r3, [at, #\before - 2]
        ldrsb   r4, [bytes, #1]
        ldrsb   r5, [bytes, #2]
        ldrb    r7, [bytes, #3]!
        smlabb  sum, r2, r4, sum
        smlabb  sum, r3, r5, sum
.endm

/* Loads three of the four inputs whose gaps are the bytes of r5, and their weights. */
.macro ROW_FOUR offset, weights
        uxtab   r2, at, r5
        uxtab   r3, r2, r5, ror #8
        uxtab   r4, r3, r5, ror #16
        uxtab   at, r4, r5, ror #24
        ldrsb   r2, [r2, #\offset - 3]
        ldrsb   r3, [r3, #\offset - 2]
        ldrsb   r4, [r4, #\offset - 1]
        ldr     r6, [stream, #\weights]
.endm

#define LOG_GROUP_CODE 7

.macro ROW_GROUP left
        and     r5, gaps, nibbles
        ROW_FOUR 0, 4
        ldrsb   r5, [at], #8
        DOT_GATHERED r2, r3, r4, r5, r6, r7
        and     r5, nibbles, gaps, lsr #4
        ROW_FOUR -4, 8
        ldrsb   r5, [at, #-4]
        ldr     gaps, [stream, #12]!
        DOT_GATHERED r2, r3, r4, r5, r6, r7
.endm

        FUNCTION tfs_dsp_word_csr4
        PIXEL_ENTER
        adds    input, input, #3
        str     input, [sp, #INPUT]
        OPEN_SLAB
        ldr     gaps, [stream]
        mov     nibbles, #0x0F0F0F0F
        b       .Lrow
.Lrow_body:
        UNROLLED row, PAIRS, 4, ROW_GROUP
        subs    left, left, #PAIRS
        bge     .Lrow_body
        str     sum, [sums], #4
.Lrow:
        ldr     at, [sp, #INPUT]
        ldrb    left, [bytes]
        ldrb    r7, [bytes, #1]!
        mov     sum, #0
        cmp     left, #255
        beq     .Llong_row
.Lcounted:
        LOOSE_PAIRS ROW_PAIR, 1
        and     r2, left, #PAIRS - 4
        adr.w   r3, .Lrow_0 + 1
        sub     r3, r3, r2, lsl #LOG_GROUP_CODE - 2
        bx      r3

.Llong_row:
        ldrh    left, [bytes]
        ldrb    r7, [bytes, #2]!
        cmp     left, #0
        bne     .Lcounted
        CLOSE_SLAB 3
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_word_csr4

#endif

#if TFS_WITH(WORD_CSC)

/* `at` walks the sums, and is two of them past the last entry's. */
factor  .req    r8  /* the column's input, less the zero point */
column  .req    r10 /* counts up to 0 */

/* What the stack frame holds below the usual one. */
#define INPUT_END 0
#define ZERO_POINT 4
#define FIRST_AT 8
#define FRAME 12

/* Adds the column's products with r7 and r6 to the sums that r2 and `at` lead to, now in r3 and r4.
 * `half` picks the weights' halves. */
.macro ADD_TWO half, offset, second_offset
        smlab\half r3, factor, r7, r3
        smlab\half r4, factor, r6, r4
        str     r3, [r2, #\offset]
        str     r4, [at, #\second_offset]
.endm

.macro COLUMN_PAIR before
        and     r2, r7, #15
        lsr     r7, r7, #4
        add     r2, at, r2, lsl #2
        add     at, r2, r7, lsl #2
        ldrsb   r5, [bytes, #1]
        ldrsb   r6, [bytes, #2]
        ldr     r3, [r2, #4 * \before - 4]
        ldr     r4, [at, #4 * \before]
        ldrb    r7, [bytes, #3]!
        smlabb  r3, factor, r5, r3
        smlabb  r4, factor, r6, r4
        str     r3, [r2, #4 * \before - 4]
        str     r4, [at, #4 * \before]
.endm

/* Four entries whose gaps, times four, are the bytes of r5. The first four of a group move `at`. */
.macro COLUMN_FOUR offset, weights
        uxtab   r2, at, r5
        uxtab   at, r2, r5, ror #8
        ldr     r6, [stream, #\weights]
        ldr     r3, [r2, #\offset - 4]
.if \offset == 0
        ldr     r4, [at], #32
.else
        ldr     r4, [at, #\offset]
        ldr     gaps, [stream, #12]!
.endif
        sxtb16  r7, r6
        sxtb16  r6, r6, ror #8
        ADD_TWO b, (\offset - 4), (4 * \weights - 48)
        uxtab   r2, at, r5, ror #16
        uxtab   at, r2, r5, ror #24
        ldr     r3, [r2, #4 * \weights - 44]
        ldr     r4, [at, #4 * \weights - 40]
        ADD_TWO t, (4 * \weights - 44), (4 * \weights - 40)
.endm

.macro COLUMN_GROUP left
        and     r5, nibbles, gaps, lsl #2
        COLUMN_FOUR 0, 4
        and     r5, nibbles, gaps, lsr #2
        COLUMN_FOUR -16, 8
.endm

/* Loads the column's count and input, and sets Z if that is the zero point. */
.macro NEXT_COLUMN
        ldrsb   factor, [r2, column]
        ldrb    left, [bytes], #1
        subs    factor, factor, r3
.endm

/* void (tfs_job *job, int32_t *sums, uint32_t rows, int32_t input_zero_point) */
        FUNCTION tfs_dsp_add_columns
        mov     r12, r3
        SUMS_ENTER
        add     r3, input, r2
        add     lr, sums, #4
        push    {r3, r12, lr}
        ZERO_SUMS
        mvn     column, r2
        OPEN_SLAB
        mov     nibbles, #0x3C3C3C3C
        b       .Lcolumn
.Lcolumn_body:
        UNROLLED column, PAIRS, 4, COLUMN_GROUP
        subs    left, left, #PAIRS
        bge     .Lcolumn_body
.Lcolumn:
        adds    column, column, #1
        beq     .Lleave
        ldr     r2, [sp, #INPUT_END]
        ldr     r3, [sp, #ZERO_POINT]
        NEXT_COLUMN
        bne     .Lactive
        movs    r4, #3
.Lskip:
        and     r5, left, #3
        sub     left, left, r5
        mla     bytes, r5, r4, bytes
        mla     stream, left, r4, stream
        adds    column, column, #1
        beq     .Lleave
        NEXT_COLUMN
        beq     .Lskip
.Lactive:
        ldr     at, [sp, #FIRST_AT]
        ldr     gaps, [stream]
        ldrb    r7, [bytes]
        LOOSE_PAIRS COLUMN_PAIR, 4
        ubfx    r2, left, #2, #2
        adr.w   r3, .Lcolumn_0 + 1
        STEP_CODE r4, .Lcolumn_body, .Lcolumn_0, (PAIRS / 4)
        mls     r3, r2, r4, r3
        bx      r3

.Lleave:
        CLOSE_SLAB 0
        add     sp, sp, #FRAME
        PIXEL_LEAVE
        END_FUNCTION tfs_dsp_add_columns

#endif
#endif
