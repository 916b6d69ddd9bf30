/* Unrolled bodies that a loop enters part of the way in, so that no item needs a branch. */
#ifndef TFS_DSP_UNROLL_H_
#define TFS_DSP_UNROLL_H_

#include "../tfs_asm.h"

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

/* A body of up to 32 items. The macro `step` does `per_step` of them, and its first argument is how
 * many are left, those included. */
.macro UNROLLED name, items, per_step, step, arguments:vararg
.irp left, DOWN_FROM_32
        LABELLED_STEP \name, \items, \per_step, 0, \left, \step \left \arguments
.endr
.L\name\()_0:
.endm

/* The labels that a body with two items a step lacks. */
.macro ODD_LABELS name, items
.irp left, DOWN_FROM_32
        LABELLED_STEP \name, \items, 2, 1, \left
.endr
.endm

#endif
#endif
