/* Assembly macros for the loops of the schemes in ../tfs_slabs.h. `stream` walks a slab's words. */
#ifndef TFS_DSP_SLABS_H_
#define TFS_DSP_SLABS_H_

#include "../tfs_slabs.h"
#include "tfs_dsp_pixel.h"

#if TFS_DSP

bytes   .req    r11

.macro OPEN_SLAB
        ldr     bytes, [stream], #4
        add     bytes, bytes, stream
.endm

/* Moves to the next slab. `bytes` is `read` bytes into the end mark. */
.macro CLOSE_SLAB read
        add     stream, bytes, #TFS_SLAB_END_BYTES - \read + 3
        bic     stream, stream, #3
.endm

/* Zeroes the sums, up to a multiple of 16. It must come before `bytes` takes over from `sums_end`. */
.macro ZERO_SUMS
        mov     r3, sums
.irp zero, r4, r5, r6, r7, r8, r9, r12, lr
        mov     \zero, #0
.endr
1:      stm     r3!, {r4-r9, r12, lr}
        stm     r3!, {r4-r9, r12, lr}
        cmp     r3, sums_end
        blo     1b
.endm

#endif
#endif
