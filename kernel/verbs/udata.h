/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The provider's part of a command. A NULL @udata means a kernel client. */
#ifndef ROVE_VERBS_UDATA_H
#define ROVE_VERBS_UDATA_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "object/ring_buf.h"

/* Reads the request, and checks that the response will fit. */
static inline int rove_udata_read(struct ib_udata *udata, void *req, size_t req_size,
				  size_t resp_size)
{
	if (!udata)
		return 0;
	if (udata->inlen != req_size || udata->outlen < resp_size)
		return -EINVAL;
	return req_size ? ib_copy_from_udata(req, udata, req_size) : 0;
}

static inline int rove_udata_write(struct ib_udata *udata, void *resp, size_t resp_size)
{
	return udata ? ib_copy_to_udata(udata, resp, resp_size) : 0;
}

/* Tells the provider where the one ring of a CQ or an SRQ is. */
static inline int rove_udata_write_queue(struct ib_udata *udata, const struct rove_ring_buf *buf,
					 const struct rove_ring *ring)
{
	struct rove_queue_resp resp = { rove_ring_buf_mapping(buf), ring->layout };

	return rove_udata_write(udata, &resp, sizeof(resp));
}

static inline struct ib_ucontext *rove_udata_context(struct ib_udata *udata)
{
	return udata ? rdma_udata_to_uverbs_attr_bundle(udata)->context : NULL;
}

/*
 * Takes the step of a CQ's or an SRQ's resize that the provider asks for, short of
 * moving the queue. Return: 1 if the queue is now to move to @next, or else 0 or an error.
 */
static inline int rove_resize_step(struct rove_next_ring *next, struct ib_udata *udata, u32 entries,
				   u32 stride)
{
	struct rove_resize_req req = {};
	int err = rove_udata_read(udata, &req, sizeof(req), sizeof(struct rove_queue_resp));

	if (err)
		return err;

	switch (req.step) {
	case ROVE_RESIZE_PREPARE:
		rove_next_ring_free(next);
		next->buf = rove_ring_buf_create_single(rove_udata_context(udata), &next->ring,
							entries, stride);
		return next->buf ? rove_udata_write_queue(udata, next->buf, &next->ring) : -ENOMEM;
	case ROVE_RESIZE_MOVE:
		if (!next->buf || next->ring.layout.depth != rove_ring_depth_for(entries))
			return -EINVAL;
		return 1;
	case ROVE_RESIZE_CANCEL:
		rove_next_ring_free(next);
		return 0;
	default:
		return -EINVAL;
	}
}

#endif /* ROVE_VERBS_UDATA_H */
