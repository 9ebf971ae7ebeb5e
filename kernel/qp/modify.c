// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Changes and reports a QP's state and attributes, with both of its locks held. */
#include "mem/key.h"
#include "proto/timing.h"
#include "qp/qp.h"

/* An adapter keeps as many bits of a value as its field has, and launch scripts rely on that. */
static void qp_set_attributes(struct rove_conn *conn, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		conn->access = attr->qp_access_flags;
	if (mask & IB_QP_QKEY)
		conn->qkey = attr->qkey;
	if (mask & IB_QP_PATH_MTU)
		conn->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	if (mask & IB_QP_DEST_QPN)
		conn->dest_qpn = attr->dest_qp_num & ROVE_QPN_MASK;
	if (mask & IB_QP_TIMEOUT)
		conn->timeout = attr->timeout & ROVE_TIME_CODE_MAX;
	if (mask & IB_QP_RETRY_CNT)
		conn->retry_count = attr->retry_cnt & ROVE_RETRY_MAX;
	if (mask & IB_QP_RNR_RETRY)
		conn->rnr_retry = attr->rnr_retry & ROVE_RETRY_MAX;
	if (mask & IB_QP_MIN_RNR_TIMER)
		conn->min_rnr_timer = attr->min_rnr_timer & ROVE_TIME_CODE_MAX;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		conn->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		conn->max_dest_rd_atomic = attr->max_dest_rd_atomic;
}

/* *@peer is the one for @path. If that is taken, it becomes the one that the QP had before. */
static int qp_modify_locked(struct rove_qp *qp, const struct ib_qp_attr *attr, int mask,
			    const struct rove_path *path, struct rove_peer **peer)
{
	struct rove_conn *conn = &qp->conn;
	enum ib_qp_state state = mask & IB_QP_STATE ? attr->qp_state : conn->state;

	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != conn->state) {
		rove_qp_explain_cur_state(conn, attr->cur_qp_state);
		return -EINVAL;
	}
	if (!ib_modify_qp_is_ok(conn->state, state, conn->ibqp->qp_type, mask)) {
		rove_qp_explain_modify(conn, state, mask);
		return -EINVAL;
	}
	/* The requests that are under way must finish with the attributes that they began with. */
	if (state == IB_QPS_SQD && rove_requester_is_draining(qp->req)) {
		rove_why(&conn->owner, ROVE_ERR_TRANSITION,
			 "ibv_modify_qp() has found it still draining");
		return -EBUSY;
	}

	qp_set_attributes(conn, attr, mask);
	if (mask & IB_QP_AV) {
		conn->path = *path;
		swap(conn->peer, *peer);
	}
	rove_requester_modify(qp->req, attr, mask, state);
	rove_responder_modify(qp->resp, attr, mask, state);
	if (state != IB_QPS_ERR)
		WRITE_ONCE(conn->reason, ROVE_OK);
	WRITE_ONCE(conn->state, state);
	return 0;
}

/*
 * The values in @attr have been checked, and the caller serializes calls.
 * On an error the QP is as it was.
 */
int rove_qp_modify(struct rove_qp *qp, const struct ib_qp_attr *attr, int mask, bool by_user)
{
	struct rove_peer *peer = NULL;
	struct rove_path path = {};
	int err = 0;

	if (mask & IB_QP_AV)
		err = rove_path_init(&path, &attr->ah_attr, by_user);
	if (!err && (mask & IB_QP_MAX_DEST_RD_ATOMIC))
		err = rove_responder_reserve(qp->resp, attr->max_dest_rd_atomic);
	if (err)
		return err;
	if (mask & IB_QP_AV) {
		peer = rove_peer_get(qp->conn.port, &path);
		if (!peer)
			return -ENOMEM;
	}

	rove_qp_wait_for_posts(qp);
	rove_qp_lock(qp);
	err = qp_modify_locked(qp, attr, mask, &path, &peer);
	rove_qp_unlock(qp);
	rove_peer_put(peer);
	if (err)
		return err;

	/* A train is sent with no lock held, and one to the same device still reads its buffers. */
	if (mask & (IB_QP_STATE | IB_QP_ACCESS_FLAGS))
		rove_keys_wait();
	rove_qp_run(qp);
	return 0;
}

void rove_qp_query(struct rove_qp *qp, struct ib_qp_attr *attr)
{
	const struct rove_conn *conn = &qp->conn;

	rove_qp_lock(qp);
	attr->qp_state = conn->state;
	attr->cur_qp_state = conn->state;
	attr->sq_draining = rove_requester_is_draining(qp->req);
	attr->path_mtu = conn->mtu ? ib_mtu_int_to_enum(conn->mtu) : READ_ONCE(conn->port->mtu);
	attr->qkey = conn->qkey;
	attr->rq_psn = rove_responder_expected_psn(qp->resp);
	attr->sq_psn = rove_requester_next_psn(qp->req);
	attr->dest_qp_num = conn->dest_qpn;
	attr->qp_access_flags = conn->access;
	attr->max_rd_atomic = conn->max_rd_atomic;
	attr->max_dest_rd_atomic = conn->max_dest_rd_atomic;
	attr->min_rnr_timer = conn->min_rnr_timer;
	attr->timeout = conn->timeout;
	attr->retry_cnt = conn->retry_count;
	attr->rnr_retry = conn->rnr_retry;
	rove_qp_unlock(qp);
}

/* Return: false for a QP that has no peer, and so no congestion control. */
bool rove_qp_query_cc(struct rove_qp *qp, struct rove_qp_cc_info *info)
{
	bool connected;

	rove_qp_lock(qp);
	connected = qp->conn.service != ROVE_SERVICE_UD && rove_conn_can_recv(&qp->conn);
	if (connected) {
		rove_requester_query(qp->req, &info->requests);
		rove_responder_query(qp->resp, &info->responses);
	}
	rove_qp_unlock(qp);
	return connected;
}
