/* The hooks of 32-bit RISC-V cores that multiply. ../tfs_hooks.h lists them all. */
#ifndef TFS_RISCV_HOOKS_H_
#define TFS_RISCV_HOOKS_H_

#include "../portable/tfs_portable_hooks.h"

#define TFS_OWN_SLIDE_ROWS

#endif
