/* Assembly macros that the operators' Helium loops share. */
#ifndef TFS_HELIUM_OPS_ASM_H_
#define TFS_HELIUM_OPS_ASM_H_

#include "tfs_helium_asm.h"

#if TFS_HELIUM

/* Starts a loop over `count` lanes of `bits`, which ends with `letp lr, 1b`. */
.macro EACH_VECTOR bits, count
        DLSTP_ALIGNED \bits, \count
1:
.endm

/* Turns the exponent in `right` into a left shift, a right shift negated, and whether there is
 * one. */
.macro SPLIT_EXPONENT left, right, shifts
        bic     \left, \right, \right, asr #31
        sub     \right, \right, \left
        lsr     \shifts, \right, #31
.endm

/* Multiplies by any factor, with TFLM's rounding. */
.macro RESCALE values, q31, left, right, shifts
        vshl.s32 \values, \left
        MULTIPLY_HIGH \values, \q31
        ROUND_AWAY \values, \shifts
        vrshl.s32 \values, \right
.endm

#endif
#endif
