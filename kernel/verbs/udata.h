/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The provider's part of a command. A NULL @udata means a kernel client. */
#ifndef ROVE_VERBS_UDATA_H
#define ROVE_VERBS_UDATA_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "object/region.h"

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
static inline int rove_udata_write_queue(struct ib_udata *udata, const struct rove_region *region,
					 const struct rove_ring *ring)
{
	struct rove_queue_resp resp = { rove_region_mapping(region), ring->layout };

	return rove_udata_write(udata, &resp, sizeof(resp));
}

static inline struct ib_ucontext *rove_udata_context(struct ib_udata *udata)
{
	return udata ? rdma_udata_to_uverbs_attr_bundle(udata)->context : NULL;
}

#endif /* ROVE_VERBS_UDATA_H */
