/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_COMPAT_DMA_BUF_H
#define ROVE_COMPAT_DMA_BUF_H

#include <linux/dma-buf.h>

#include "compat/probed.h"

/* Before Linux 6.2, mapping a dma-buf needed no lock, and so had no "unlocked" form. */
#ifndef HAVE_DMA_BUF_VMAP_UNLOCKED
#define dma_buf_vmap_unlocked	dma_buf_vmap
#define dma_buf_vunmap_unlocked	dma_buf_vunmap
#endif

#ifndef HAVE_DMA_BUF_INVALIDATE_MAPPINGS
#define invalidate_mappings	move_notify
#endif

#endif /* ROVE_COMPAT_DMA_BUF_H */
