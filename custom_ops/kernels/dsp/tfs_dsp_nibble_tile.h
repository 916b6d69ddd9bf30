/* Assembly macros for the tiles of four-bit layers, on top of those of tfs_dsp_tile.h.
 *
 * Their tile words hold two inputs as x0 + x1 * 2^16, so one MLA is two multiply-accumulates and a
 * register holds two sums. That leaves registers to load a column at once and to decode whole words.
 *
 * A product lies between -1016 and 1024. A lane starts at LANE_SEED plus at most 255, so it stays
 * within 16 bits for 32 products. Then its high byte is carried off, and it is seeded again. The
 * carried bytes of rows with up to 4,096 columns add up in 15 bits.
 */
#ifndef TFS_DSP_NIBBLE_TILE_H_
#define TFS_DSP_NIBBLE_TILE_H_

#define SPARES 12
#include "tfs_dsp_tile.h"

#if TFS_DSP

/* The accumulators are r5, r7, r9 and r11. */
#define LANE_SEED 0x7F00
#define BOTH_SEEDS 0x7F007F00

/* The stack frame. */
#define CARRIED SPARE(0) /* a word for each accumulator, which is 0 between rows */
#define SEEDED SPARE(4)  /* what each lane has been seeded with in all */
#define BIAS_WORD SPARE(5)
#define OWN(n) SPARE(6 + (n)) /* the format's, as is BOTH_LANES */

.macro FOR_WORD word, words, instruction:vararg
.if \word < \words
        \instruction
.endif
.endm

/* Clears what has been carried, for a new row. Destroys r2. */
.macro CLEAR_CARRIED words
        movs    r2, #0
.irp word, 0, 1, 2, 3
        FOR_WORD \word, \words, str r2, [sp, #CARRIED + 4 * \word]
.endr
        mov     r2, #LANE_SEED
        str     r2, [sp, #SEEDED]
.endm

.macro SEED_LANES words
        mov     r5, #BOTH_SEEDS
        mov     r7, r5
        FOR_WORD 2, \words, mov r9, r5
        FOR_WORD 3, \words, mov r11, r5
.endm

/* Multiplies a column by `weight`. The format has loaded it into `a` to `d`, in rising order. */
.macro MULTIPLY_LANES words, a, b, c, d
        mla     r5, \a, weight, r5
        mla     r7, \b, weight, r7
        FOR_WORD 2, \words, mla r9, \c, weight, r9
        FOR_WORD 3, \words, mla r11, \d, weight, r11
.endm

/* Multiplies the column by `weight`, and moves to the next. Leaves the flags alone. */
.macro NEXT_COLUMN words, a, b, c, d
.if \words == 4
        ldm     column!, {\a, \b, \c, \d}
.else
        ldm     column!, {\a, \b}
.endif
        MULTIPLY_LANES \words, \a, \b, \c, \d
.endm

.macro CARRY_WORD word, lanes, carried
        uxtab16 \carried, \carried, \lanes, ror #8
        uxtab16 \lanes, weight, \lanes
        str     \carried, [sp, #CARRIED + 4 * \word]
.endm

/* Makes room for 32 more products. Destroys `a` to `d` and `weight`. */
.macro CARRY words, a, b, c, d
        ldr     weight, [sp, #SEEDED]
        ldr     \a, [sp, #CARRIED]
        ldr     \b, [sp, #CARRIED + 4]
        FOR_WORD 2, \words, ldr \c, [sp, #CARRIED + 8]
        FOR_WORD 3, \words, ldr \d, [sp, #CARRIED + 12]
        add     weight, weight, #LANE_SEED
        str     weight, [sp, #SEEDED]
        mov     weight, #BOTH_SEEDS
        CARRY_WORD 0, r5, \a
        CARRY_WORD 1, r7, \b
        FOR_WORD 2, \words, CARRY_WORD 2, r9, \c
        FOR_WORD 3, \words, CARRY_WORD 3, r11, \d
.endm

.macro SPLIT_LANES low, high
        uxtah   \low, r3, \high
        add     \high, r3, \high, lsr #16
.endm

.macro ADD_CARRIED low, high, carried
        smlabb  \low, \carried, r2, \low
        smlatb  \high, \carried, r2, \high
.endm

/* Finishes a row as FINISH_ROW does. `.L<name>_carried` comes from NIBBLES_LEAVE. */
.macro FINISH_LANES name, words
        ldr     r3, [sp, #BIAS_WORD]
        ldr     r2, [sp, #SEEDED]
        rsb     r3, r2, r3, asr #8
        SPLIT_LANES r4, r5
        SPLIT_LANES r6, r7
        FOR_WORD 2, \words, SPLIT_LANES r8, r9
        FOR_WORD 3, \words, SPLIT_LANES r10, r11
        cmp     r2, #LANE_SEED
        bne     .L\name\()_carried
.L\name\()_summed:
        FINISH_SUMS \name, \words
.endm

.macro NIBBLES_LEAVE name, words
.L\name\()_carried:
        ldr     r1, [sp, #CARRIED]
        ldr     r3, [sp, #CARRIED + 4]
        FOR_WORD 2, \words, ldr r12, [sp, #CARRIED + 8]
        FOR_WORD 3, \words, ldr lr, [sp, #CARRIED + 12]
        mov     r2, #256
        ADD_CARRIED r4, r5, r1
        ADD_CARRIED r6, r7, r3
        FOR_WORD 2, \words, ADD_CARRIED r8, r9, r12
        FOR_WORD 3, \words, ADD_CARRIED r10, r11, lr
        CLEAR_CARRIED \words
        b       .L\name\()_summed
        TILE_LEAVE \name, \words
.endm

#endif
#endif
