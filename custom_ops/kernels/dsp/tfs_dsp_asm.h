/* What every Arm assembly file starts from.
 *
 * No macro tells of -mpure-code, so code never reads from its own section: tables go between
 * CONSTANTS and END_CONSTANTS, and there are no literal pools, TBB or TBH.
 */
#ifndef TFS_DSP_ASM_H_
#define TFS_DSP_ASM_H_

#include "../tfs_hooks.h"
#include "../tfs_tile.h"

#ifdef __ELF__
        .section .note.GNU-stack, "", %progbits
#endif

#if TFS_DSP
#if TFS_CORE_UNSAID
#if TFS_HELIUM
        .arch   armv8.1-m.main
        .arch_extension mve.fp
#else
        .arch   armv7e-m
        .fpu    fpv4-sp-d16
#endif
        .object_arch armv6s-m           /* so that the linker's own code suits any Cortex-M */
#endif
        .syntax unified
        .thumb

/* A function in a section of its own, so that the linker can drop it. The flags are "ax" and
 * SHF_ARM_PURECODE, whose letter older assemblers lack. */
.macro FUNCTION name
        .section .text.\name, "0x20000006", %progbits
        .balign 4
        .global \name
        .type   \name, %function
        .thumb_func
\name:
.endm

.macro END_FUNCTION name
        .size   \name, . - \name
.endm

/* Starts the constants of the function `name`, at a multiple of four. */
.macro CONSTANTS name
        .pushsection .rodata.\name, "a", %progbits
        .balign 4
.endm

.macro END_CONSTANTS
        .popsection
.endm

/* Loads the address of a constant, and keeps the flags. */
.macro ADDRESS register, label
        movw    \register, #:lower16:\label
        movt    \register, #:upper16:\label
.endm

/* The steps of an unrolled body, whose step with n items left has the label .L<name>_<n>. */
#define DOWN_FROM_32 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, \
                     16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1

.macro STEP_ADDRESS name, steps, left
.if \left <= \steps
        .word   .L\name\()_\left + 1
.endif
.endm

/* The addresses of steps 0 to `steps`, and then that of any `last`, at .L<name>_table. */
.macro JUMP_TABLE name, steps, last
        CONSTANTS \name
.L\name\()_table:
.irp left, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, \
           17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32
        STEP_ADDRESS \name, \steps, \left
.endr
.ifnb \last
        .word   \last + 1
.endif
        END_CONSTANTS
.endm
#endif

#endif
