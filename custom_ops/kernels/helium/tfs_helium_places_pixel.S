/* The one-pixel loop for WORD_CSR8: sixteen places gather their inputs at once. */
#include "../dsp/tfs_dsp_slabs.h"

#if TFS_HELIUM && TFS_WITH(WORD_CSR8)

columns_left .req r7
first_sum    .req r9

        FUNCTION tfs_helium_word_csr8
        PIXEL_ENTER
        ZERO_SUMS
        mov     columns_left, r2
        mov     first_sum, sums
.Lslab:
        OPEN_SLAB
        mov     sums, first_sum
        ldrb    r2, [bytes], #1
.Lrow:
        ldr     sum, [sums]
        mov     r4, stream
        lsls    r2, r2, #2
        mov     r3, bytes
        add     bytes, bytes, r2
        add     stream, stream, r2
        .balign 4
        wlstp.8 lr, r2, 2f
1:      vldrb.u8 q0, [r3], #16
        vldrb.u8 q1, [r4], #16
        vldrb.u8 q2, [input, q0]
        vmladava.s8 sum, q1, q2
        letp    lr, 1b
2:      ldrb    r2, [bytes], #1
        str     sum, [sums], #4
        cmp     r2, #255
        bne     .Lrow
        CLOSE_SLAB 1
        add     input, input, #TFS_SLAB_PLACES
        subs    columns_left, columns_left, #TFS_SLAB_PLACES
        bgt     .Lslab
        PIXEL_LEAVE
        END_FUNCTION tfs_helium_word_csr8

#endif
