/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The provider's part of a command. A NULL @udata means a kernel client. */
#ifndef ROVE_VERBS_UDATA_H
#define ROVE_VERBS_UDATA_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "object/ring_buf.h"

/*
 * Reads the request, and checks that the response will fit. A newer provider's
 * longer request is accepted as long as it leaves the unknown part zero.
 */
static inline int rove_udata_read(struct ib_udata *udata, void *req, size_t req_size,
				  size_t resp_size)
{
	if (!udata)
		return 0;
	if (udata->inlen < req_size || udata->outlen < resp_size)
		return -EINVAL;
	if (udata->inlen > req_size &&
	    !ib_is_udata_cleared(udata, req_size, udata->inlen - req_size))
		return -EOPNOTSUPP;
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
 * moving the queue. The response is written here, so nothing can fail after the move.
 * Return: 1 if the queue is now to move to @next, or else 0 or an error.
 */
static inline int rove_resize_step(struct rove_next_ring *next, struct ib_udata *udata, u32 entries,
				   u32 stride)
{
	struct rove_resize_req req = {};
	int err;

	err = rove_udata_read(udata, &req, min(udata->inlen, sizeof(req)),
			      sizeof(struct rove_queue_resp));
	if (err)
		return err;
	if (req.step > ROVE_RESIZE_CANCEL || req.reserved)
		return -EOPNOTSUPP;

	if (req.step != ROVE_RESIZE_CANCEL)
		err = rove_next_ring_prepare(next, rove_udata_context(udata), entries, stride) ?:
		      rove_udata_write_queue(udata, next->buf, &next->ring);
	if (err || req.step == ROVE_RESIZE_CANCEL)
		rove_next_ring_free(next);
	return err ?: req.step == ROVE_RESIZE_MOVE;
}

#endif /* ROVE_VERBS_UDATA_H */
