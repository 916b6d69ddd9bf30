/* The hooks of cores that run plain C. ../tfs_hooks.h lists them all. */
#ifndef TFS_PORTABLE_HOOKS_H_
#define TFS_PORTABLE_HOOKS_H_

#define TFS_PORTABLE_INT8 1
#define TFS_SLIDES TFS_WITH(DEPTHWISE_3X3)

#endif
