/* Tile loops for the four-bit schemes whose rows have a known length. A row skips the first steps
 * of an unrolled body, and then takes whole bodies. `stream` is where the body would start if it
 * skipped none, and lr counts from minus the row's entries up to 0. */
#include "tfs_dsp_nibble_tile.h"

#if TFS_DSP && (TFS_WITH(NIBBLES_TILE) || TFS_WITH(NIBBLE_CSR4_TILE) || TFS_WITH(NIBBLE_CSR8_TILE))

values  .req    r8
gaps    .req    r10

#define LOADED r2, r3, r4, r6
#define ITEMS(words) (4 * (words))
#define TABLE BOTH_LANES
#define COLUMNS OWN(0)

/* The format supplies macros. Only `step` must keep the flags, which say whether a body follows.
 *
 *     count name, words     ends the load burst that starts a row, and sets lr
 *     open words            before the first body, which skips r2 steps; keeps r2 and r4
 *     step name, words, i   step i of the body; the last one loads for the next body
 *     rest name, words      optional: whatever lies off the usual path
 */
.macro NIBBLE_TILE name, words, count, open, step, rest
        FUNCTION \name
        TILE_ENTER
        ADDRESS r2, .L\name\()_table
        str     r2, [sp, #TABLE]
        str     r8, [sp, #COLUMNS]
        CLEAR_CARRIED \words
        b       .L\name\()_start

.L\name\()_more:
        tst     lr, #32 - ITEMS(\words)
        bne     .L\name\()_0
        CARRY   \words, LOADED
        CONSTANTS \name
.L\name\()_table:
        END_CONSTANTS
.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  .if \i < ITEMS(\words)
        ENTRY   \name, \i
    .if \i == ITEMS(\words) - 1
        adds    lr, lr, #ITEMS(\words)
    .endif
        \step   \name, \words, \i
  .endif
.endr
        bmi     .L\name\()_more
.L\name\()_done:
        FINISH_LANES \name, \words
.L\name\()_start:
        SEED_LANES \words
        ldr     r4, [sp, #TABLE]
        ldr     column, [sp, #TILE]
        \count  \name, \words
        and     r2, lr, #ITEMS(\words) - 1
        str     r12, [sp, #BIAS_WORD]
        \open   \words
        ldr     pc, [r4, r2, lsl #2]
.ifnb \rest
        \rest   \name, \words
.endif
        NIBBLES_LEAVE \name, \words
        END_FUNCTION \name
.endm

.macro ENTRY name, i
.L\name\()_\i:
        .pushsection .rodata.\name
        .word   .L\name\()_\i + 1
        .popsection
.endm

.macro EMPTY_ROW name, bytes
        adds    stream, #\bytes
        str     r12, [sp, #BIAS_WORD]
        b       .L\name\()_done
.endm

#if TFS_WITH(NIBBLES_TILE)
/* The count is rounded up to whole bytes, and lr is one more for a row that fills its last. */
.macro COUNT_DENSE name, words
        ldr     r3, [sp, #COLUMNS]
        rsb     lr, r3, #0
        eor     lr, lr, #1
.endm

.macro OPEN_DENSE words
        bic     r2, r2, #1
        and     r3, r2, #8
        sub     stream, stream, r2, lsr #1
        add     r3, stream, r3, lsr #1
        add     stream, stream, #ITEMS(\words) / 2
        ldr     values, [r3]
.endm

.macro STEP_DENSE name, words, i
.if \i == ITEMS(\words) - 1
        beq     .L\name\()_done
.endif
        sbfx    weight, values, #\i % 8 * 4, #4
.if \i == ITEMS(\words) - 1
        it      mi
        ldrmi   values, [stream], #ITEMS(\words) / 2
.elseif \i == 7
        ldr     values, [stream, #-4]
.endif
        NEXT_COLUMN \words, LOADED
.endm

        NIBBLE_TILE tfs_dsp_nibbles_tile8, 4, COUNT_DENSE, OPEN_DENSE, STEP_DENSE
        NIBBLE_TILE tfs_dsp_nibbles_tile4, 2, COUNT_DENSE, OPEN_DENSE, STEP_DENSE
#endif

#if TFS_WITH(NIBBLE_CSR4_TILE)
/* Makes each byte of `gaps` the bytes of the tile that an entry of `values` skips. */
.macro SCALE_GAPS words
        and     gaps, values, #0xF0F0F0F0
.if \words == 2
        lsr     gaps, gaps, #1
.endif
.endm

.macro COUNT_CSR4 name, words
        ldrb    r2, [stream], #1
        subs    r3, r2, #1
        cmp     r3, #254
        bhs     .L\name\()_unusual_count
.L\name\()_counted:
        rsb     lr, r2, #0
.endm

.macro REST_CSR4 name, words
.L\name\()_unusual_count:
        cbz     r2, 1f
        ldrh    r2, [stream], #2
        b       .L\name\()_counted
1:      EMPTY_ROW \name, 0
.endm

.macro OPEN_CSR4 words
        subs    stream, stream, r2
        bic     r3, r2, #3
        ldr     values, [stream, r3]
        SCALE_GAPS \words
.endm

/* One word's load joins the burst of the step before it. */
.macro STEP_CSR4 name, words, i
        uxtab   column, column, gaps, ror #\i % 4 * 8
        sbfx    weight, values, #\i % 4 * 8, #4
.if \i == ITEMS(\words) - 1
        ldr     values, [stream, #ITEMS(\words)]!
        NEXT_COLUMN \words, LOADED
.elseif \i % 4 == 3 && \words == 4
        ldr     values, [stream, #\i + 1]
        ldr     r6, [column, #12]
        ldr     r4, [column, #8]
        ldr     r3, [column, #4]
        ldr     r2, [column], #16
        MULTIPLY_LANES \words, LOADED
.else
  .if \i % 4 == 3
        ldr     values, [stream, #\i + 1]
  .endif
        NEXT_COLUMN \words, LOADED
.endif
.if \i % 4 == 3
        SCALE_GAPS \words
.endif
.endm

        NIBBLE_TILE tfs_dsp_nibble_csr4_tile8, 4, COUNT_CSR4, OPEN_CSR4, STEP_CSR4, REST_CSR4
        NIBBLE_TILE tfs_dsp_nibble_csr4_tile4, 2, COUNT_CSR4, OPEN_CSR4, STEP_CSR4, REST_CSR4
#endif

#if TFS_WITH(NIBBLE_CSR8_TILE)
/* `gaps` holds one entry's step, and `stream` is at the end of the body. */
#define BODY_BYTES(words) (ITEMS(words) * 3 / 2)

.macro COUNT_CSR8 name, words
        ldrh    r2, [stream]
        rsbs    lr, r2, #0
        beq     .L\name\()_empty
.endm

.macro REST_CSR8 name, words
.L\name\()_empty:
        EMPTY_ROW \name, 4
.endm

/* r3 is first how far the first step lies past the row's first word. Where that is under four, the
 * first values are in that word. */
.macro OPEN_CSR8 words
        eor     r3, r2, #4
        and     r6, r3, #4
        and     r3, r3, #7
        add     r3, r3, stream
        ldr     values, [stream, r6]
        ldrb    gaps, [r3, #4]
        sub     stream, r3, r2
.if \words == 4
        and     r3, r2, #8
        sub     stream, stream, r3, lsr #1
.endif
        adds    stream, #BODY_BYTES(\words)
.endm

.macro STEP_CSR8 name, words, i
        .set    .Lnext, (\i + 1) / 8 * 12 + (\i + 1) % 8 + 4 - BODY_BYTES(\words)
        ADD_COLUMNS \words, gaps
        sbfx    weight, values, #\i % 8 * 4, #4
        ldr     r2, [column]
        ldr     r3, [column, #4]
        FOR_WORD 2, \words, ldr r4, [column, #8]
        FOR_WORD 3, \words, ldr r6, [column, #12]
.if \i == ITEMS(\words) - 1
        itt     mi
        ldrbmi  gaps, [stream, #4]
        ldrmi   values, [stream], #BODY_BYTES(\words)
.else
  .if \i == 7
        ldr     values, [stream, #-12]
  .endif
        ldrb    gaps, [stream, #.Lnext]
.endif
        MULTIPLY_LANES \words, LOADED
.endm

        NIBBLE_TILE tfs_dsp_nibble_csr8_tile8, 4, COUNT_CSR8, OPEN_CSR8, STEP_CSR8, REST_CSR8
        NIBBLE_TILE tfs_dsp_nibble_csr8_tile4, 2, COUNT_CSR8, OPEN_CSR8, STEP_CSR8, REST_CSR8
#endif

#endif
