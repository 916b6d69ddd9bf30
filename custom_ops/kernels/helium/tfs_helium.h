/* The kernels for cores with Helium, Cortex-M55 and M85, as the shared drivers see them. */
#ifndef TFS_HELIUM_H_
#define TFS_HELIUM_H_

#include "../tfs_depthwise.h"
#include "../tfs_window.h"

#if TFS_HELIUM

/* See tfs_portable_tilings(). For int8 only, as is everything here. */
uint32_t tfs_helium_tilings(const tfs_layer *layer, tfs_tiling *tilings);

/* Computes the whole layer from dense rows. Returns 0, with nothing done, to leave it to the
 * tilings. */
int tfs_helium_run_dense(const tfs_layer *layer);

/* Runs `body` for each 16 of the operand `bytes`, at least one, with the last vector cut short.
 * Inline assembly, because GCC 12 makes no such loop from intrinsics. */
#define TFS_FOR_VECTORS(body) "dlstp.8 lr, %[bytes]\n1:\t" body "\n\tletp lr, 1b"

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

static inline void tfs_helium_clamp(int8_t *at, int32_t low, int32_t high, uint32_t bytes) {
  __asm volatile("vdup.8 q1, %[low]\n\t"
                 "vdup.8 q2, %[high]\n\t" TFS_FOR_VECTORS("vldrb.8 q0, [%[at]]\n\t"
                                                          "vmax.s8 q0, q0, q1\n\t"
                                                          "vmin.s8 q0, q0, q2\n\t"
                                                          "vstrb.8 q0, [%[at]], #16")
                 : [at] "+&r"(at)
                 : [low] "r"(low), [high] "r"(high), [bytes] "r"(bytes)
                 : "lr", "q0", "q1", "q2", "memory");
}

/* How many windows from `span`'s on, up to `most`, have the same taps inside the image. */
static inline uint32_t tfs_alike(tfs_span span, uint32_t most, uint32_t taps, uint32_t stride,
                                 uint32_t dilation, uint32_t size) {
  if (span.count < taps) return 1;
  return tfs_min(most, (size - 1 - span.position - (taps - 1) * dilation) / stride + 1);
}

static inline uint32_t tfs_alike_y(const tfs_layer *l, tfs_span span, uint32_t most) {
  return tfs_alike(span, most, l->kernel_h, l->stride_y, l->dilation_y, l->input_h);
}

static inline uint32_t tfs_alike_x(const tfs_layer *l, tfs_span span, uint32_t most) {
  return tfs_alike(span, most, l->kernel_w, l->stride_x, l->dilation_x, l->input_w);
}

#endif
#endif
