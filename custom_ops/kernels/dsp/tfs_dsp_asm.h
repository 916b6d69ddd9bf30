/* What every Arm assembly file starts from. */
#ifndef TFS_DSP_ASM_H_
#define TFS_DSP_ASM_H_

#include "../tfs_hooks.h"
#include "../tfs_tile.h"

#if defined(__ELF__) && defined(__linux__)
        .section .note.GNU-stack, "", %progbits
#endif

#if TFS_DSP
        .syntax unified
        .thumb

/* A function in a section of its own, so that the linker can drop it. */
.macro FUNCTION name
        .section .text.\name, "ax", %progbits
        .balign 4
        .global \name
        .type   \name, %function
        .thumb_func
\name:
.endm

.macro END_FUNCTION name
        .size   \name, . - \name
.endm

/* For unrolled bodies, whose step with n items left has the label .L<name>_<n>. */
#define DOWN_FROM_32 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, \
                     16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1

.macro STEP_ADDRESS name, steps, left
.if \left <= \steps
        .word   .L\name\()_\left + 1
.endif
.endm

/* The addresses of steps 0 to `steps`, at the label .L<name>_table. */
.macro JUMP_TABLE name, steps
        .balign 4
.L\name\()_table:
.irp left, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, \
           17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32
        STEP_ADDRESS \name, \steps, \left
.endr
.endm
#endif

#endif
