/* Inline steps with Helium, for the hook header and the drivers. Safe to include from assembly. */
#ifndef TFS_HELIUM_H_
#define TFS_HELIUM_H_

/* Whether the build has the dense driver, and whether that has any scheme to expand. */
#define TFS_HELIUM_DENSE (TFS_WITH(DENSE_TILE) || TFS_HELIUM_EXPANDS)
#define TFS_HELIUM_EXPANDS                                                                      \
  (TFS_WITH(BITMAP_TILE) || TFS_WITH(BLOCK_TILE) || TFS_WITH(NM_TILE) || TFS_WITH(QUAD_TILE) || \
   TFS_WITH(CSR16_TILE) || TFS_WITH(ELL_TILE) || TFS_WITH(COO_TILE) ||                          \
   TFS_WITH(NIBBLES_TILE) || TFS_WITH(NIBBLE_BITMAP_TILE) || TFS_WITH(NIBBLE_CSR8_TILE))

/* Whether the build has Helium's tiles. */
#define TFS_HELIUM_TILES (TFS_WITH(CSR4_TILE) || TFS_WITH(CSR8_TILE) || TFS_WITH(NIBBLE_CSR4_TILE))

#ifndef __ASSEMBLER__

#include <stdint.h>

/* Runs `body` for each 16 of the operand `bytes`, at least one, with the last vector cut short.
 * Inline assembly, because GCC 12 makes no such loop from intrinsics. */
#define TFS_FOR_VECTORS(body) ".p2align 2\n\tdlstp.8 lr, %[bytes]\n1:\t" body "\n\tletp lr, 1b"

static inline void tfs_helium_copy(void *to, const void *from, uint32_t bytes) {
  __asm volatile(TFS_FOR_VECTORS("vldrb.8 q0, [%[from]], #16\n\t"
                                 "vstrb.8 q0, [%[to]], #16")
                 : [to] "+&r"(to), [from] "+&r"(from)
                 : [bytes] "r"(bytes)
                 : "lr", "q0", "memory");
}

static inline void tfs_helium_fill(void *to, int32_t value, uint32_t bytes) {
  __asm volatile("vdup.8 q0, %[value]\n\t" TFS_FOR_VECTORS("vstrb.8 q0, [%[to]], #16")
                 : [to] "+&r"(to)
                 : [value] "r"(value), [bytes] "r"(bytes)
                 : "lr", "q0", "memory");
}

static inline uint32_t tfs_helium_clamp(int8_t *to, const int8_t *at, int32_t low, int32_t high,
                                        uint32_t bytes) {
  __asm volatile("vdup.8 q1, %[low]\n\t"
                 "vdup.8 q2, %[high]\n\t" TFS_FOR_VECTORS("vldrb.8 q0, [%[at]], #16\n\t"
                                                          "vmax.s8 q0, q0, q1\n\t"
                                                          "vmin.s8 q0, q0, q2\n\t"
                                                          "vstrb.8 q0, [%[to]], #16")
                 : [to] "+&r"(to), [at] "+&r"(at)
                 : [low] "r"(low), [high] "r"(high), [bytes] "r"(bytes)
                 : "lr", "q0", "q1", "q2", "memory");
  return bytes;
}

#endif
#endif
