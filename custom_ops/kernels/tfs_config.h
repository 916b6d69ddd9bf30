/* What goes into a build. Safe to include from assembly.
 *
 * Everything is on by default. With TFS_ONLY_LISTED defined, a part is on only if its switch is
 * defined to 1; `tflm-sparse export` lists those that a model uses.
 */
#ifndef TFS_CONFIG_H_
#define TFS_CONFIG_H_

/* TFS_WITH(NAME) is 1 or 0, in `#if` and in code. A switch that is 1 pastes into a macro that holds
 * a comma, which moves the 1 below into second place. */
#ifdef TFS_ONLY_LISTED
#define TFS_WITH_DEFAULT 0
#define TFS_WITH(name) TFS_IS_ON(TFS_WITH_##name)
#define TFS_IS_ON(value) TFS_PASTE_ON(value)
#define TFS_PASTE_ON(value) TFS_EXPAND_ON(TFS_ON_##value)
#define TFS_ON_1 ~,
#define TFS_EXPAND_ON(comma) TFS_SECOND(comma 1, 0, ~)
#define TFS_SECOND(first, second, ...) second
#else
#define TFS_WITH_DEFAULT 1
#define TFS_WITH(name) 1
#endif

/* Types, drivers and encodings. tfs_layer_check() refuses a layer that needs one that is
 * off, and names the switch. */
#ifndef TFS_WITH_INT8
#define TFS_WITH_INT8 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_INT16X8
#define TFS_WITH_INT16X8 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_FLOAT32
#define TFS_WITH_FLOAT32 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_TILES /* for anything but FullyConnected and 1x1 layers of one pixel */
#define TFS_WITH_TILES TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DEPTHWISE
#define TFS_WITH_DEPTHWISE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DENSE
#define TFS_WITH_DENSE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_TAPS
#define TFS_WITH_TAPS TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR4
#define TFS_WITH_CSR4 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR8
#define TFS_WITH_CSR8 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR16
#define TFS_WITH_CSR16 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BITMAP
#define TFS_WITH_BITMAP TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BLOCK
#define TFS_WITH_BLOCK TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_NM
#define TFS_WITH_NM TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_ELL
#define TFS_WITH_ELL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_COO
#define TFS_WITH_COO TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSC
#define TFS_WITH_CSC TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_QUAD
#define TFS_WITH_QUAD TFS_WITH_DEFAULT
#endif

/* Tuned loops, for a tile of pixels and for one pixel. Without one, a layer gives the same
 * result through the general loop, more slowly. */
#ifndef TFS_WITH_DENSE_TILE
#define TFS_WITH_DENSE_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DENSE_PIXEL
#define TFS_WITH_DENSE_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR4_TILE
#define TFS_WITH_CSR4_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR4_PIXEL
#define TFS_WITH_CSR4_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR8_TILE
#define TFS_WITH_CSR8_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR8_PIXEL
#define TFS_WITH_CSR8_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_CSR16_PIXEL
#define TFS_WITH_CSR16_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BITMAP_TILE
#define TFS_WITH_BITMAP_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BITMAP_PIXEL
#define TFS_WITH_BITMAP_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BLOCK_TILE
#define TFS_WITH_BLOCK_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_BLOCK_PIXEL
#define TFS_WITH_BLOCK_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_NM_TILE
#define TFS_WITH_NM_TILE TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_NM_PIXEL
#define TFS_WITH_NM_PIXEL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_QUAD_PIXEL
#define TFS_WITH_QUAD_PIXEL TFS_WITH_DEFAULT
#endif

/* Tuned depthwise loops, optional in the same way: for 3x3 windows on the smallest images, for 3x3
 * windows, for any window, for Helium, and the step that lets weights in a sparse encoding use them. */
#ifndef TFS_WITH_DEPTHWISE_SMALL
#define TFS_WITH_DEPTHWISE_SMALL TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DEPTHWISE_3X3
#define TFS_WITH_DEPTHWISE_3X3 TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DEPTHWISE_LANES
#define TFS_WITH_DEPTHWISE_LANES TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DEPTHWISE_HELIUM
#define TFS_WITH_DEPTHWISE_HELIUM TFS_WITH_DEFAULT
#endif
#ifndef TFS_WITH_DEPTHWISE_SPARSE
#define TFS_WITH_DEPTHWISE_SPARSE TFS_WITH_DEFAULT
#endif

/* The core's instruction set. Define TFS_PORTABLE_ONLY to build nothing but plain C. */
#if !defined(TFS_PORTABLE_ONLY) && defined(__GNUC__) && defined(__thumb2__) && \
    defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && __ARM_ARCH_PROFILE == 'M'
#define TFS_DSP 1
#else
#define TFS_DSP 0
#endif

#if TFS_DSP && defined(__ARM_FEATURE_MVE)
#define TFS_HELIUM 1
#define TFS_LOOPS "helium"
#else
#define TFS_HELIUM 0
#if TFS_DSP
#define TFS_LOOPS "dsp"
#else
#define TFS_LOOPS "portable"
#endif
#endif

#endif
