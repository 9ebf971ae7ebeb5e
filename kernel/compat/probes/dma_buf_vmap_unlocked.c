// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Linux 6.2 */
#include <linux/dma-buf.h>

static __maybe_unused void probe(void)
{
	dma_buf_vmap_unlocked(NULL, NULL);
}
