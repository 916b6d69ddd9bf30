/* The one-pixel loop for 1x4 blocks that hold their own place. Two blocks make one burst. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(QUAD_PIXEL)

.macro STEP_QUAD left
        ldrb    r2, [stream, #4]
        ldrb    r3, [stream, #9]
        ldr     r5, [stream, #5]
        ldr     r2, [input, r2, lsl #2]
        ldr     r3, [input, r3, lsl #2]
        ldr     r4, [stream], #10
        DOT     sum, r2, r4, r6, r9
        DOT     sum, r3, r5, r6, r9
.endm

.macro LONE_QUAD
        ldrb    r2, [stream, #4]
        LOAD_ENTRY
        ldr     r2, [input, r2, lsl #2]
        ldr     r4, [stream], #5
        DOT     sum, r2, r4, r6, r9
.endm

        COUNTED_PIXEL tfs_dsp_quad_pixel, 32, 2, STEP_QUAD, LONE_QUAD

#endif
