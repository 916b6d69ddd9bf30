/* Picks the instruction set of a build. No other shared file names one. Safe to include from
 * assembly. Define TFS_PORTABLE_ONLY to build nothing but plain C.
 *
 * TFS_DSP and TFS_HELIUM say which folders' instructions the core has, so Helium sets both.
 */
#ifndef TFS_ISA_H_
#define TFS_ISA_H_

/* The assembly holds absolute addresses, uses r9, and has no landing pads or signed returns. */
#if defined(__PIC__) || defined(__ARM_ROPI) || defined(__ARM_RWPI) || \
    defined(__ARM_FEATURE_BTI_DEFAULT) || defined(__ARM_FEATURE_PAC_DEFAULT)
#define TFS_ASSEMBLY_RULED_OUT 1
#else
#define TFS_ASSEMBLY_RULED_OUT 0
#endif

/* Some builds name the core to the compiler and not to the assembler. That then assembles the DSP
 * loops, or Helium's with TFS_TUNED_FOR_HELIUM, and the linker keeps those that C calls. */
#if defined(__ASSEMBLER__) && defined(__arm__) && !defined(__ARM_ARCH_PROFILE) && \
    !defined(__linux__)
#define TFS_CORE_UNSAID 1
#else
#define TFS_CORE_UNSAID 0
#endif

#if defined(TFS_PORTABLE_ONLY) || TFS_ASSEMBLY_RULED_OUT || !defined(__GNUC__)
#define TFS_DSP 0
#elif defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && \
    __ARM_ARCH_PROFILE == 'M'
#define TFS_DSP 1
#else
#define TFS_DSP TFS_CORE_UNSAID
#endif

#if TFS_DSP && (defined(__ARM_FEATURE_MVE) || (TFS_CORE_UNSAID && defined(TFS_TUNED_FOR_HELIUM)))
#define TFS_HELIUM 1
#else
#define TFS_HELIUM 0
#endif

/* Whether Arm assembly may use the float unit. */
#if defined(__ARM_FP) || TFS_CORE_UNSAID
#define TFS_FPU 1
#else
#define TFS_FPU 0
#endif

/* Whether this is a 32-bit RISC-V core that multiplies, and has all 32 registers. */
#if defined(__riscv_mul) && !defined(__riscv_32e) && defined(__GNUC__) && \
    !defined(TFS_PORTABLE_ONLY)
#define TFS_RISCV (__riscv_xlen == 32)
#else
#define TFS_RISCV 0
#endif

/* Whether this is a host, whose compiler vectorises plain C. */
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
#elif TFS_RISCV
#define TFS_LOOPS "riscv"
#define TFS_HOOKS "riscv/tfs_riscv_hooks.h"
#define TFS_LOOP_TABLE "riscv/tfs_riscv.def"
#else
#define TFS_LOOPS "portable"
#define TFS_HOOKS "portable/tfs_portable_hooks.h"
#define TFS_LOOP_TABLE "portable/tfs_portable.def"
#endif

#endif
