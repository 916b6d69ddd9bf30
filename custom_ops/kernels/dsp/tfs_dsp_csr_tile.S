/* Tile loops for CSR with 4-bit and 8-bit gaps.
 *
 * There is no branch for each weight: a row of n entries jumps to the last n steps of an unrolled
 * body, with `stream` already at the row's end. A longer row takes the odd part first and then whole
 * bodies, and the carry flag says that one more is to come.
 *
 * An entry lies one column past its gap. `column` takes that one column for all of a body's entries
 * at once, and each step's offset gives back what is not yet due.
 */
#include "tfs_dsp_tile.h"

#if TFS_DSP

#define BODIES_LEFT SPARE0

.macro ADD_COLUMNS words, count
        add     column, column, \count, lsl #2 + \words / 2
.endm

/* Step `left` of the body has that many entries left, itself included, and ends by taking the next
 * entry's gap. */
.macro STEP_8 words, left, offset
        ldrsb   weight, [stream, #1 - 2 * \left]
.if \left == 1
        COLUMN  \words, \offset
.else
        COLUMN  \words, \offset, ldrb lr, [stream, #2 - 2 * \left]
        ADD_COLUMNS \words, lr
.endif
.endm

/* lr keeps the pair's byte of gaps from its first entry to its second. */
.macro STEP_4 words, left, offset
.if \left % 2 == 0
        ldrsb   weight, [stream, #1 - 3 * \left / 2]
        COLUMN  \words, \offset
        and     lr, lr, #0xF0
  .if \words == 4
        add     column, column, lr
  .else
        add     column, column, lr, lsr #1
  .endif
.else
        ldrsb   weight, [stream, #2 - 3 * (\left + 1) / 2]
  .if \left == 1
        COLUMN  \words, \offset
  .else
        COLUMN  \words, \offset, ldrb lr, [stream, #-3 * (\left - 1) / 2]
        and     r2, lr, #15
        ADD_COLUMNS \words, r2
  .endif
.endif
.endm

/* Takes the first gap, in lr, and moves past the r2 entries that the body is about to run. */
.macro OPEN_BODY_8 words
        add     lr, lr, r2
        ADD_COLUMNS \words, lr
        add     stream, stream, r2, lsl #1
.endm

.macro OPEN_BODY_4 words
        and     r3, lr, #15
        add     r3, r3, r2
        ADD_COLUMNS \words, r3
        add     stream, stream, r2, lsl #1
        sub     stream, stream, r2, lsr #1
.endm

.macro LABELLED_STEP name, bits, words, unroll, left
.if \left <= \unroll
.L\name\()_\left:
        STEP_\bits \words, \left, (4 * \words * (\unroll - \left))
.endif
.endm

/* The body has 2^log_unroll steps, at most 32. */
.macro CSR_TILE name, bits, words, log_unroll
        FUNCTION \name
        TILE_ENTER (-4 * \words << \log_unroll)
        b       .L\name\()_start
.L\name\()_whole:
.irp left, DOWN_FROM_32
        LABELLED_STEP \name, \bits, \words, (1 << \log_unroll), \left
.endr
.L\name\()_0:
        bcs     .L\name\()_next_body
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        ldrb    lr, [stream, #1]
        ldrb    r2, [stream], #1
        SEED_SUMS \words
        cmp     r2, #(1 << \log_unroll) + 1
        bcs     .L\name\()_long_row
.L\name\()_open:
        OPEN_BODY_\bits \words
        adr.w   r3, .L\name\()_table
        ldr     pc, [r3, r2, lsl #2]

.L\name\()_long_row:
        cmp     r2, #255
        itt     eq
        ldrbeq  lr, [stream, #2]
        ldrheq  r2, [stream], #2
        sub     r3, r2, #(1 << \log_unroll) + 1
        and     r2, r3, #(1 << \log_unroll) - 1
        add     r2, r2, #1
        lsr     r3, r3, #\log_unroll
        str     r3, [sp, #BODIES_LEFT]
        cmp     r2, #0                  /* sets the carry */
        b       .L\name\()_open

.L\name\()_next_body:
        ldr     r3, [sp, #BODIES_LEFT]
        ldrb    lr, [stream]
        subs    r3, r3, #1
        str     r3, [sp, #BODIES_LEFT]
        mov     r2, #1 << \log_unroll
        OPEN_BODY_\bits \words
        b       .L\name\()_whole

        TILE_LEAVE \name, \words
        JUMP_TABLE \name, (1 << \log_unroll)
        END_FUNCTION \name
.endm

#if TFS_WITH_CSR4_TILE
        CSR_TILE tfs_dsp_csr4_tile8, 4, 4, 5
        CSR_TILE tfs_dsp_csr4_tile4, 4, 2, 4
#endif
#if TFS_WITH_CSR8_TILE
        CSR_TILE tfs_dsp_csr8_tile8, 8, 4, 5
        CSR_TILE tfs_dsp_csr8_tile4, 8, 2, 4
#endif

#endif
