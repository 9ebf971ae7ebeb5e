// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "proto/psn.h"
#include "transport/hold.h"
#include "transport/modify.h"
#include "transport/recvq.h"
#include "transport/replies.h"
#include "transport/requester.h"
#include "transport/responder.h"

/* All that could fail is made ready before the QP is touched. */
struct change {
	const struct ib_qp_attr *attr;
	int mask;
	struct rove_path path;
	struct rove_reply *replies;
	u32 reply_slots;
};

static int prepare(struct change *change)
{
	const struct ib_qp_attr *attr = change->attr;

	if (change->mask & IB_QP_AV) {
		int err = rove_path_init(&change->path, &attr->ah_attr);

		if (err)
			return err;
	}
	if ((change->mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic) {
		change->reply_slots = roundup_pow_of_two(attr->max_dest_rd_atomic);
		change->replies = kcalloc(change->reply_slots, sizeof(*change->replies),
					  GFP_KERNEL_ACCOUNT);
		if (!change->replies)
			return -ENOMEM;
	}
	return 0;
}

static void set_attributes(struct rove_qp *qp, struct change *change)
{
	const struct ib_qp_attr *attr = change->attr;
	int mask = change->mask;

	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PATH_MTU)
		qp->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	if (mask & IB_QP_DEST_QPN)
		qp->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_TIMEOUT)
		qp->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		qp->retry_count = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		qp->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		qp->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		qp->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (change->reply_slots > qp->resp.reply_slots)
		change->replies = rove_replies_move(qp, change->replies, change->reply_slots);
	if (mask & IB_QP_AV) {
		rove_sender_connect(&qp->req.sender, &change->path, qp->qpn, qp->dest_qpn);
		rove_sender_connect(&qp->resp.sender, &change->path, qp->qpn, qp->dest_qpn);
	}
}

static void enter_state(struct rove_qp *qp, const struct change *change, enum ib_qp_state state)
{
	const struct ib_qp_attr *attr = change->attr;

	if (state == IB_QPS_RESET) {
		rove_sq_reset(&qp->req.sq);
		rove_recvq_reset(qp);
		rove_replies_reset(qp);
		rove_hold_close(qp);
	}
	/* The flush has taken away the request that was being sent. */
	if (qp->state == IB_QPS_SQE && state == IB_QPS_RTS)
		qp->req.sending = qp->req.sq.retired;
	if (change->mask & IB_QP_RQ_PSN)
		rove_responder_start(qp, attr->rq_psn);
	if (change->mask & IB_QP_SQ_PSN)
		rove_requester_start(qp, attr->sq_psn);
	if (state != qp->state)
		qp->req.drain_event_due = (change->mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
					  attr->en_sqd_async_notify;
	WRITE_ONCE(qp->state, state);
}

static bool is_draining(const struct rove_qp *qp)
{
	return qp->state == IB_QPS_SQD && rove_sq_oldest(&qp->req.sq);
}

static int apply(struct rove_qp *qp, struct change *change)
{
	int mask = change->mask;
	enum ib_qp_state state = mask & IB_QP_STATE ? change->attr->qp_state : qp->state;

	if ((mask & IB_QP_CUR_STATE) && change->attr->cur_qp_state != qp->state)
		return -EINVAL;
	if (!ib_modify_qp_is_ok(qp->state, state, qp->ibqp->qp_type, mask))
		return -EINVAL;
	/* Requests under way go on with the attributes that they began with. */
	if (state == IB_QPS_SQD && is_draining(qp))
		return -EBUSY;

	set_attributes(qp, change);
	enter_state(qp, change, state);
	return 0;
}

/* The values in @attr have been checked. On an error nothing has changed. */
int rove_qp_modify(struct rove_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct change change = { .attr = attr, .mask = mask };
	int err = prepare(&change);

	if (!err) {
		rove_qp_lock_both(qp);
		err = apply(qp, &change);
		rove_qp_unlock_both(qp);
	}
	kfree(change.replies);
	if (!err)
		rove_qp_doorbell(qp);
	return err;
}

void rove_qp_query(struct rove_qp *qp, struct ib_qp_attr *attr)
{
	rove_qp_lock_both(qp);
	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->sq_draining = is_draining(qp);
	attr->path_mtu = qp->mtu ? ib_mtu_int_to_enum(qp->mtu) : READ_ONCE(qp->port->mtu);
	attr->qkey = qp->qkey;
	attr->rq_psn = qp->resp.seq.expected_psn & ROVE_PSN_MASK;
	attr->sq_psn = qp->req.rec.next_psn & ROVE_PSN_MASK;
	attr->dest_qp_num = qp->dest_qpn;
	attr->qp_access_flags = qp->access;
	attr->max_rd_atomic = qp->max_rd_atomic;
	attr->max_dest_rd_atomic = qp->max_dest_rd_atomic;
	attr->min_rnr_timer = qp->min_rnr_timer;
	attr->timeout = qp->timeout;
	attr->retry_cnt = qp->retry_count;
	attr->rnr_retry = qp->rnr_retry;
	rove_qp_unlock_both(qp);
}
