/* Assembly macros that the Helium loops share.
 *
 * A vector instruction holds its pipe (memory, multiply or integer) for two cycles while the next
 * one issues, so the loops alternate between pipes. That is why steps of different values
 * interleave.
 */
#ifndef TFS_HELIUM_ASM_H_
#define TFS_HELIUM_ASM_H_

#include "../dsp/tfs_dsp_asm.h"

#if TFS_HELIUM

/* Saves what the callee must, and reserves `frame` bytes, a multiple of 8. */
.macro ENTER frame=0
        push    {r0, r4-r11, lr}
        vpush   {d8-d15}
.if \frame
        sub     sp, sp, #\frame
.endif
.endm

/* The first argument lies this far above the frame. */
#define SAVED_ARGUMENT 64

.macro LEAVE frame=0
.if \frame
        add     sp, sp, #\frame
.endif
        vpop    {d8-d15}
        pop     {r0, r4-r11, pc}
.endm

/* The starts of loops. A vector instruction that straddles two words is slow to fetch, so a loop
 * starts on a word boundary, and keeps to wide instructions. */
.macro DLS_ALIGNED count
        .p2align 2
        dls     lr, \count
.endm

.macro WLS_ALIGNED count, end
        .p2align 2
        wls     lr, \count, \end
.endm

.macro DLSTP_ALIGNED bits, count
        .p2align 2
        dlstp.\bits lr, \count
.endm

/* Requantisation is these three steps, on four sums with their bias. First, TFLM's rounding
 * doubling high multiply. */
.macro MULTIPLY_HIGH sums, multiplier
        vqrdmulh.s32 \sums, \sums, \multiplier
.endm

/* One less for a negative value turns rounding half up into rounding half away from zero. The
 * doubled high half of a value times 1 is its sign. */
.macro ROUND_AWAY sums, one
        vqdmlah.s32 \sums, \sums, \one
.endm

/* Multiplying by `scale`, 2^(31 + exponent), is a rounding shift, and takes the zero point
 * along. */
.macro SHIFT sums, scale, zero_point
        vqrdmlash.s32 \sums, \scale, \zero_point
.endm

/* Does the work of ROUND_AWAY and SHIFT, for any exponents that are not positive. */
.macro SHIFT_ANY sums, exponents, zero_point, spare
        vand    \spare, \sums, \exponents
        vshr.s32 \spare, \spare, #31
        vqadd.s32 \sums, \sums, \spare
        vrshl.s32 \sums, \sums, \exponents
        vqadd.s32 \sums, \sums, \zero_point
.endm

/* Turns four rows' first words, in `bias`, into their biases and scales. A vector shift reads only
 * the low byte of its count. */
.macro SPLIT_SCALERS bias, scale
        vmov.i32 \scale, #1
        vshl.u32 \scale, \scale, \bias
        vshr.u32 \scale, \scale, #1
        vshr.s32 \bias, \bias, #8
.endm

#endif
#endif
