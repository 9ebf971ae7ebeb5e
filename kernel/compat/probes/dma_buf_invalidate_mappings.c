// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* In Linux 7.3, and not in 6.12 */
#include <linux/dma-buf.h>

static __maybe_unused void probe(struct dma_buf_attach_ops *ops)
{
	ops->invalidate_mappings = NULL;
}
