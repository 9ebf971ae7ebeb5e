/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The steps of a resize that a CQ and an SRQ have in common. */
#ifndef ROVE_VERBS_RESIZE_H
#define ROVE_VERBS_RESIZE_H

#include "object/spare.h"
#include "verbs/udata.h"

/*
 * Takes the step that the provider asks for, short of moving the queue. The
 * response is written here, so that nothing can fail once it has moved.
 * Return: 1 if the queue is now to move to @spare, or else 0 or an error.
 */
static inline int rove_resize_step(struct rove_spare *spare, struct ib_udata *udata, u32 entries,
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
		err = rove_spare_prepare(spare, rove_udata_context(udata), entries, stride) ?:
		      rove_udata_write_queue(udata, spare->region, &spare->ring);
	if (err || req.step == ROVE_RESIZE_CANCEL)
		rove_spare_drop(spare);
	return err ?: req.step == ROVE_RESIZE_MOVE;
}

#endif /* ROVE_VERBS_RESIZE_H */
