// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An MR in a dma-buf. rove is the CPU, so it attaches no device: it has the exporter map the
 * buffer into the kernel. Beginning and ending CPU access may sleep, which the packet path
 * cannot, so one such access lasts as long as the MR.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "compat/dma_buf.h"
#include "mem/kinds.h"

struct dmabuf_key {
	struct rove_key key;
	struct dma_buf *buf;
	struct iosys_map map;
	bool in_cpu_access;
};

static enum dma_data_direction dmabuf_key_direction(const struct rove_key *key)
{
	return key->access & ROVE_ACCESS_WRITES ? DMA_BIDIRECTIONAL : DMA_FROM_DEVICE;
}

static void dmabuf_key_release(struct rove_key *key)
{
	struct dmabuf_key *dmabuf = container_of(key, struct dmabuf_key, key);

	kvfree(key->pages);
	if (dmabuf->in_cpu_access)
		dma_buf_end_cpu_access(dmabuf->buf, dmabuf_key_direction(key));
	if (iosys_map_is_set(&dmabuf->map))
		dma_buf_vunmap_unlocked(dmabuf->buf, &dmabuf->map);
	if (!IS_ERR(dmabuf->buf))
		dma_buf_put(dmabuf->buf);
}

static const struct rove_key_ops dmabuf_key_ops = {
	.map = rove_key_map_pages,
	.release = dmabuf_key_release,
};

static int dmabuf_key_map_buffer(struct dmabuf_key *dmabuf, const struct rove_user_range *range)
{
	struct dma_buf *buf = dmabuf->buf;
	int err;

	if (!range->length || range->length > buf->size || range->start > buf->size - range->length)
		return -EINVAL;
	if ((range->access & ROVE_ACCESS_WRITES) && !(buf->file->f_mode & FMODE_WRITE))
		return -EACCES;

	/* Libraries take this error to mean that the device cannot use such memory. */
	err = dma_buf_vmap_unlocked(buf, &dmabuf->map);
	if (err || dmabuf->map.is_iomem)
		return err == -ENOMEM ? err : -EOPNOTSUPP;
	err = dma_buf_begin_cpu_access(buf, dmabuf_key_direction(&dmabuf->key));
	dmabuf->in_cpu_access = !err;
	return err ?: rove_key_list_pages(&dmabuf->key, dmabuf->map.vaddr + range->start);
}

/* @range starts within the buffer. */
struct rove_key *rove_dmabuf_key_create(struct ib_pd *pd, const struct rove_user_range *range,
					int fd)
{
	struct dmabuf_key *dmabuf = rove_key_alloc(sizeof(*dmabuf), &dmabuf_key_ops, pd);
	int err;

	if (!dmabuf)
		return ERR_PTR(-ENOMEM);
	rove_key_set_user_range(&dmabuf->key, range);
	dmabuf->buf = dma_buf_get(fd);
	err = PTR_ERR_OR_ZERO(dmabuf->buf) ?: dmabuf_key_map_buffer(dmabuf, range);
	if (err) {
		rove_key_free(&dmabuf->key);
		return ERR_PTR(err);
	}
	return &dmabuf->key;
}

MODULE_INFO(import_ns, "DMA_BUF");
