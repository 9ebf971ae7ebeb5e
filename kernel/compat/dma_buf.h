/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Before Linux 6.2, mapping a dma-buf needed no lock, and so had no "unlocked" form. */
#ifndef ROVE_COMPAT_DMA_BUF_H
#define ROVE_COMPAT_DMA_BUF_H

#include <linux/dma-buf.h>

#include "compat/probed.h"

#ifndef HAVE_DMA_BUF_VMAP_UNLOCKED
#define dma_buf_vmap_unlocked	dma_buf_vmap
#define dma_buf_vunmap_unlocked	dma_buf_vunmap
#endif

#endif /* ROVE_COMPAT_DMA_BUF_H */
