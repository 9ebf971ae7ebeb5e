/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_COMPILER_H
#define ROVE_COMPAT_COMPILER_H

#include <linux/compiler.h>

/* Spares a large variable of the data path the zeroing of CONFIG_INIT_STACK_ALL_ZERO. */
#ifndef __uninitialized
#define __uninitialized
#endif

#endif /* ROVE_COMPAT_COMPILER_H */
