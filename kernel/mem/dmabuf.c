// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * An MR in a dma-buf. The exporter maps the buffer into the kernel, but that alone does not
 * keep it from moving the buffer and freeing those pages. So rove also attaches and pins it.
 * Beginning and ending CPU access may sleep, which the packet path cannot, so one such access
 * lasts as long as the MR.
 */
#include <linux/dma-resv.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "compat/dma_buf.h"
#include "mem/kinds.h"

struct dmabuf_key {
	struct rove_key key;
	struct dma_buf *buf;
	struct dma_buf_attachment *pinned;
	struct iosys_map map;
	bool in_cpu_access;
};

static enum dma_data_direction dmabuf_key_direction(const struct rove_key *key)
{
	return key->access & ROVE_ACCESS_WRITES ? DMA_BIDIRECTIONAL : DMA_FROM_DEVICE;
}

/*
 * A static exporter pins a buffer as soon as it is attached, and a dynamic one when it is asked
 * to. The attachment must be of the exporter's kind, or older kernels would map it for DMA.
 */
static bool dmabuf_is_dynamic(const struct dma_buf *buf)
{
	return buf->ops->pin;
}

static void dmabuf_key_release(struct rove_key *key)
{
	struct dmabuf_key *dmabuf = container_of(key, struct dmabuf_key, key);

	kvfree(key->pages);
	if (dmabuf->in_cpu_access)
		dma_buf_end_cpu_access(dmabuf->buf, dmabuf_key_direction(key));
	if (iosys_map_is_set(&dmabuf->map))
		dma_buf_vunmap_unlocked(dmabuf->buf, &dmabuf->map);
	if (dmabuf->pinned && dmabuf_is_dynamic(dmabuf->buf)) {
		dma_resv_lock(dmabuf->buf->resv, NULL);
		dma_buf_unpin(dmabuf->pinned);
		dma_resv_unlock(dmabuf->buf->resv);
	}
	if (dmabuf->pinned)
		dma_buf_detach(dmabuf->buf, dmabuf->pinned);
	if (!IS_ERR(dmabuf->buf))
		dma_buf_put(dmabuf->buf);
}

static const struct rove_key_ops dmabuf_key_ops = {
	.release = dmabuf_key_release,
};

/* The exporter can move the buffer only before rove has pinned it, when nothing is mapped yet. */
static void dmabuf_on_move(struct dma_buf_attachment *attachment)
{
}

static const struct dma_buf_attach_ops attach_ops = {
	.invalidate_mappings = dmabuf_on_move,
};

static int dmabuf_key_pin(struct dmabuf_key *dmabuf)
{
	struct dma_buf_attachment *attachment;
	struct dma_buf *buf = dmabuf->buf;
	int err = 0;

	attachment = dma_buf_dynamic_attach(buf, &dmabuf->key.pd->device->dev,
					    dmabuf_is_dynamic(buf) ? &attach_ops : NULL, NULL);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);

	if (dmabuf_is_dynamic(buf)) {
		dma_resv_lock(buf->resv, NULL);
		err = dma_buf_pin(attachment);
		dma_resv_unlock(buf->resv);
	}
	if (err)
		dma_buf_detach(buf, attachment);
	else
		dmabuf->pinned = attachment;
	return err;
}

static int dmabuf_key_map_buffer(struct dmabuf_key *dmabuf, const struct rove_user_range *range)
{
	struct dma_buf *buf = dmabuf->buf;
	int err;

	if (!range->length || range->length > buf->size || range->start > buf->size - range->length)
		return -EINVAL;
	if ((range->access & ROVE_ACCESS_WRITES) && !(buf->file->f_mode & FMODE_WRITE))
		return -EACCES;

	/* Libraries take this error to mean that the device cannot use such memory. */
	err = dmabuf_key_pin(dmabuf) ?: dma_buf_vmap_unlocked(buf, &dmabuf->map);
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
