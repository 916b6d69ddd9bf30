/* Assembly macros that the tile loops and the one-pixel loops share. */
#ifndef TFS_DSP_LOOP_H_
#define TFS_DSP_LOOP_H_

#include "tfs_dsp_asm.h"

#if TFS_DSP

/* Labels the place with `left` of a body's items left, if `left` modulo `modulus` is `rest`. */
.macro LABELLED_STEP name, items, modulus, rest, left, step:vararg
.if \left <= \items && \left % \modulus == \rest
  .if \left == \items - 1
.L\name\()_all_but_one:
  .endif
.L\name\()_\left:
        \step
.endif
.endm

/* A body of up to 32 items that a loop enters part of the way in, so that no item needs a branch.
 * The macro `step` does `per_step` of them. Its first argument is how many are left, those too. */
.macro UNROLLED name, items, per_step, step, arguments:vararg
.irp left, DOWN_FROM_32
  .ifb \arguments
        LABELLED_STEP \name, \items, \per_step, 0, \left, \step \left
  .else
        LABELLED_STEP \name, \items, \per_step, 0, \left, \step \left, \arguments
  .endif
.endr
.L\name\()_0:
.endm

/* The labels that a body with two items a step lacks. */
.macro ODD_LABELS name, items
.irp left, DOWN_FROM_32
        LABELLED_STEP \name, \items, 2, 1, \left
.endr
.endm

/* Finds, for the last mask of a bitmap's row, which bits of a reversed word are its own, and how
 * many of the word's bytes are not. */
.macro SHORT_MASK columns, own_bits, unused_bytes
        neg     \unused_bytes, \columns
        and     \unused_bytes, \unused_bytes, #31
        mov     \own_bits, #-1
        lsl     \own_bits, \own_bits, \unused_bytes
        lsr     \unused_bytes, \unused_bytes, #3
.endm

#endif
#endif
