/* The one-pixel loop for COO, whose entries name their row and column in one byte or two each. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(COO_PIXEL)

row     .req    r5
next    .req    r4  /* the row of the entry at `stream` */

.macro LOAD_INDEX bytes, register, address:vararg
.if \bytes == 1
        ldrb    \register, \address
.else
        ldrh    \register, \address
.endif
.endm

.macro ENTRY row_bytes, column_bytes
        LOAD_INDEX \column_bytes, r2, [stream, #\row_bytes]
        ldrsb   r3, [stream, #\row_bytes + \column_bytes]
        ldrsb   r2, [input, r2]
        LOAD_INDEX \row_bytes, next, [stream, #\row_bytes + \column_bytes + 1]!
        smlabb  sum, r2, r3, sum
        cmp     next, row
.endm

.macro COO_PIXEL name, row_bytes, column_bytes
        FUNCTION \name
        PIXEL_ENTER
        ldr     row, [sp, #JOB]
        ldr     row, [row, #TFS_JOB_ROW]
        LOAD_INDEX \row_bytes, next, [stream]
        b       2f
1:      STORE_SUM
        beq     4f
        adds    row, row, #1
2:      mov     sum, #0
        cmp     next, row
3:
.rept 8
        bne     1b
        ENTRY   \row_bytes, \column_bytes
.endr
        b       3b
4:      PIXEL_LEAVE
        END_FUNCTION \name
.endm

        COO_PIXEL tfs_dsp_coo11_pixel, 1, 1
        COO_PIXEL tfs_dsp_coo12_pixel, 1, 2
        COO_PIXEL tfs_dsp_coo21_pixel, 2, 1
        COO_PIXEL tfs_dsp_coo22_pixel, 2, 2

#endif
