/* Picks the instruction set of a build. No other shared file names one. Safe to include from
 * assembly. Define TFS_PORTABLE_ONLY to build nothing but plain C.
 *
 * TFS_DSP and TFS_HELIUM say which folders' instructions the core has, so Helium sets both.
 */
#ifndef TFS_ISA_H_
#define TFS_ISA_H_

#if !defined(TFS_PORTABLE_ONLY) && defined(__GNUC__) && defined(__thumb2__) && \
    defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && __ARM_ARCH_PROFILE == 'M'
#define TFS_DSP 1
#else
#define TFS_DSP 0
#endif

#if TFS_DSP && defined(__ARM_FEATURE_MVE)
#define TFS_HELIUM 1
#else
#define TFS_HELIUM 0
#endif

/* A host, whose compiler vectorises plain C. */
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(_M_X64) || defined(_M_ARM64)
#define TFS_VECTORS 1
#else
#define TFS_VECTORS 0
#endif

#if TFS_HELIUM
#define TFS_LOOPS "helium"
#define TFS_HOOKS "helium/tfs_helium_hooks.h"
#define TFS_LOOP_TABLE "helium/tfs_helium.def"
#elif TFS_DSP
#define TFS_LOOPS "dsp"
#define TFS_HOOKS "dsp/tfs_dsp_hooks.h"
#define TFS_LOOP_TABLE "dsp/tfs_dsp.def"
#else
#define TFS_LOOPS "portable"
#define TFS_HOOKS "portable/tfs_portable_hooks.h"
#define TFS_LOOP_TABLE "portable/tfs_portable.def"
#endif

#endif
