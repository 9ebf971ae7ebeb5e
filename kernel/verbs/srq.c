// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/limits.h"
#include "object/srq.h"
#include "strict/watch.h"
#include "verbs/device.h"
#include "verbs/udata.h"

static int destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	rove_srq_release(to_rove_srq(ibsrq), to_rove_port(ibsrq->device));
	rove_resource_return(to_rove_pd(ibsrq->pd)->user, ROVE_RESOURCE_SRQ);
	return 0;
}

/* An XRC SRQ has been published, so a packet may be looking at it already. */
static int srq_make_strict(struct rove_srq *srq, u32 max_wr)
{
	struct rove_rq *rq = &srq->rq;
	struct rove_watch *watch = rove_watch_create(to_rove_port(srq->ibsrq.device), srq->pd,
						     &rq->ring, rq->max_sge);

	spin_lock_bh(&srq->lock);
	rq->watch = watch;
	rq->exact_depth = max_wr;
	rq->ring.control->strict = true;
	spin_unlock_bh(&srq->lock);
	return watch ? 0 : -ENOMEM;
}

static int create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct rove_srq *srq = to_rove_srq(ibsrq);
	int err;

	/* A kernel client's completions name their QP, and an XRC target's cannot. */
	if (init->srq_type != IB_SRQT_BASIC && (init->srq_type != IB_SRQT_XRC || !udata))
		return -EOPNOTSUPP;
	err = rove_check_limit(ibsrq->device, "ibv_create_srq()", "max_wr", init->attr.max_wr, 1,
			       ROVE_MAX_WR) ?:
	      rove_check_limit(ibsrq->device, "ibv_create_srq()", "max_sge", init->attr.max_sge, 0,
			       ROVE_MAX_SGE) ?:
	      rove_udata_read(udata, NULL, 0, sizeof(struct rove_queue_resp)) ?:
	      rove_resource_take(to_rove_pd(ibsrq->pd)->user, ROVE_RESOURCE_SRQ);
	if (err)
		return err;

	err = rove_srq_init(srq, to_rove_port(ibsrq->device), rove_udata_context(udata), init);
	if (err) {
		rove_resource_return(to_rove_pd(ibsrq->pd)->user, ROVE_RESOURCE_SRQ);
		return err;
	}
	if (srq->xrcd)
		ibsrq->ext.xrc.srq_num = srq->srqn;
	if (rove_is_strict(ibsrq->device, udata))
		err = srq_make_strict(srq, init->attr.max_wr);
	rove_srq_query(srq, &init->attr);

	err = err ?: rove_udata_write_queue(udata, srq->buf, &srq->rq.ring);
	if (err)
		destroy_srq(ibsrq, udata);
	return err;
}

static int srq_modify_locked(struct rove_srq *srq, const struct ib_srq_attr *attr, int mask,
			     struct ib_udata *udata)
{
	u32 entries = mask & IB_SRQ_MAX_WR ? attr->max_wr : srq->rq.ring.layout.depth;
	int ret;

	if (!entries || entries > ROVE_MAX_WR ||
	    ((mask & IB_SRQ_LIMIT) && attr->srq_limit > entries))
		return -EINVAL;
	if (mask & IB_SRQ_MAX_WR) {
		ret = rove_resize_step(&srq->next_ring, udata, entries, srq->rq.ring.layout.stride);
		if (ret <= 0)
			return ret;
		ret = rove_srq_resize(srq, entries);
	} else {
		ret = rove_udata_read(udata, NULL, 0, 0);
	}
	if (!ret && (mask & IB_SRQ_LIMIT))
		rove_srq_set_limit(srq, attr->srq_limit);
	return ret;
}

static int modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		      struct ib_udata *udata)
{
	struct rove_srq *srq = to_rove_srq(ibsrq);
	int err;

	if ((mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT)) || ((mask & IB_SRQ_MAX_WR) && !udata))
		return -EOPNOTSUPP;

	mutex_lock(&srq->resize_lock);
	err = srq_modify_locked(srq, attr, mask, udata);
	mutex_unlock(&srq->resize_lock);
	return err;
}

static int query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	rove_srq_query(to_rove_srq(ibsrq), attr);
	return 0;
}

const struct ib_device_ops rove_srq_ops = {
	.create_srq = create_srq,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.destroy_srq = destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, rove_srq, ibsrq),
};
