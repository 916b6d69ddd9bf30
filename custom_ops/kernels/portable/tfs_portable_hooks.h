/* The hooks of cores that run plain C. ../tfs_hooks.h lists them all. */
#ifndef TFS_PORTABLE_HOOKS_H_
#define TFS_PORTABLE_HOOKS_H_

#define TFS_PORTABLE_INT8 1
#define TFS_SLIDES TFS_WITH(DEPTHWISE_3X3)
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT) && !defined(TFS_PORTABLE_ONLY)
#define TFS_HOOK_SATURATE(value) ((int32_t)__builtin_arm_ssat(value, 8))
#endif

#endif
