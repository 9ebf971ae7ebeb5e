// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/limits.h"
#include "proto/timing.h"
#include "verbs/device.h"
#include "verbs/objects.h"
#include "verbs/udata.h"

#define CHECK_CAP(field, most) \
	rove_check_limit(ibdev, "ibv_create_qp()", "max_" #field, cap->max_##field, 0, most)

static int check_init_attr(struct ib_device *ibdev, const struct ib_qp_init_attr *init,
			   bool is_user)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags || init->rwq_ind_tbl)
		return is_user ? -EOPNOTSUPP : rove_refuse_client(ibdev, "a QP creation flag");

	switch (init->qp_type) {
	case IB_QPT_XRC_TGT:
		/* An XRC target QP comes without udata even from user space, and has no queues. */
		return 0;
	case IB_QPT_XRC_INI:
		break;
	case IB_QPT_GSI:
		if (is_user)
			return -EOPNOTSUPP;
		fallthrough;
	case IB_QPT_RC:
	case IB_QPT_UC:
	case IB_QPT_UD:
		if (!init->recv_cq || (init->srq && init->srq->srq_type != IB_SRQT_BASIC))
			return -EINVAL;
		if (!init->srq &&
		    (CHECK_CAP(recv_wr, ROVE_MAX_WR) || CHECK_CAP(recv_sge, ROVE_MAX_SGE)))
			return -EINVAL;
		break;
	default:
		return -EOPNOTSUPP;
	}

	if (!init->send_cq)
		return -EINVAL;
	return CHECK_CAP(send_wr, ROVE_MAX_WR) ?: CHECK_CAP(send_sge, ROVE_MAX_SGE) ?:
	       CHECK_CAP(inline_data, ROVE_MAX_INLINE);
}

static void get_capacities(const struct rove_qp *qp, struct ib_qp_cap *cap)
{
	bool sends = !qp->conn.xrcd;

	cap->max_send_wr = sends ? qp->sq->exact_depth ?: qp->sq->ring.layout.depth : 0;
	cap->max_send_sge = sends ? qp->sq->max_sge : 0;
	cap->max_inline_data = sends ? qp->sq->max_inline : 0;
	cap->max_recv_sge = qp->rq->max_sge;
	cap->max_recv_wr = cap->max_recv_sge ? qp->rq->exact_depth ?: qp->rq->ring.layout.depth : 0;
}

/* A kernel client's completions point at its ib_qp. The provider does this for its own. */
static void purge_kernel_cqs(struct ib_qp *ibqp)
{
	if (ibqp->uobject || ibqp->qp_type == IB_QPT_XRC_TGT)
		return;
	rove_cq_purge(to_rove_cq(ibqp->send_cq), (uintptr_t)ibqp);
	if (ibqp->qp_type != IB_QPT_XRC_INI)
		rove_cq_purge(to_rove_cq(ibqp->recv_cq), (uintptr_t)ibqp);
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	struct rove_qp *qp = owner->qp;
	struct rove_user *user = qp->conn.user;

	/* Some kernels list the QP, for "rdma resource" to query, until after this returns. */
	mutex_lock(&owner->modify_lock);
	owner->qp = NULL;
	mutex_unlock(&owner->modify_lock);

	rove_qp_destroy(qp);
	purge_kernel_cqs(ibqp);
	rove_resource_return(user, ROVE_RESOURCE_QP);
	return 0;
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	struct rove_user *user = init->qp_type == IB_QPT_XRC_TGT ? to_rove_xrcd(init->xrcd)->user :
								   to_rove_pd(ibqp->pd)->user;
	struct rove_create_qp_resp resp;
	struct rove_create_qp_req req = {};
	struct rove_qp *qp;
	int err;

	err = check_init_attr(ibqp->device, init, udata) ?:
	      rove_udata_read(udata, &req, sizeof(req), sizeof(resp)) ?:
	      rove_resource_take(user, ROVE_RESOURCE_QP);
	if (err)
		return err;

	/* An XRC target completes to users' CQs, which must not see a kernel address. */
	if (!udata && init->qp_type != IB_QPT_XRC_TGT)
		req.cookie = (uintptr_t)ibqp;
	qp = rove_qp_create(to_rove_port(ibqp->device), ibqp, init, user,
			    rove_udata_context(udata), &req);
	if (IS_ERR(qp)) {
		rove_resource_return(user, ROVE_RESOURCE_QP);
		return PTR_ERR(qp);
	}
	owner->qp = qp;
	owner->av.type = RDMA_AH_ATTR_TYPE_ROCE;
	mutex_init(&owner->modify_lock);
	spin_lock_init(&owner->post_send_lock);
	spin_lock_init(&owner->post_recv_lock);
	ibqp->qp_num = qp->conn.qpn;
	get_capacities(qp, &init->cap);

	resp.mapping = rove_ring_buf_mapping(qp->buf);
	resp.send_ring = qp->sq->ring.layout;
	resp.recv_ring = qp->rq->ring.layout;
	err = rove_udata_write(udata, &resp, sizeof(resp));
	if (err)
		destroy_qp(ibqp, udata);
	return err;
}

/*
 * An adapter keeps the low bits of the last five attributes here. So a value that is too large is
 * not refused, but only reported, and only under strict.
 */
static bool values_in_range(const struct rove_conn *conn, const struct ib_qp_attr *attr, int mask)
{
	const int truncated = IB_QP_DEST_QPN | IB_QP_TIMEOUT | IB_QP_MIN_RNR_TIMER |
			      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY;
	const struct {
		int mask;
		const char *name;
		u32 value;
		u32 min;
		u32 max;
	} *range, ranges[] = {
		{ IB_QP_STATE, "qp_state", attr->qp_state, IB_QPS_RESET, IB_QPS_ERR },
		{ IB_QP_PORT, "port_num", attr->port_num, ROVE_PORT_NUM, ROVE_PORT_NUM },
		{ IB_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, 0, 0 },
		{ IB_QP_PATH_MTU, "path_mtu", attr->path_mtu, IB_MTU_256, IB_MTU_4096 },
		{ IB_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic,
		  0, ROVE_MAX_RD_ATOMIC },
		{ IB_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
		  0, ROVE_MAX_RD_ATOMIC },
		{ IB_QP_PATH_MIG_STATE, "path_mig_state", attr->path_mig_state,
		  IB_MIG_MIGRATED, IB_MIG_MIGRATED },
		{ IB_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, 0, ROVE_QPN_MASK },
		{ IB_QP_TIMEOUT, "timeout", attr->timeout, 0, ROVE_TIME_CODE_MAX },
		{ IB_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer,
		  0, ROVE_TIME_CODE_MAX },
		{ IB_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 0, ROVE_RETRY_MAX },
		{ IB_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, ROVE_RETRY_MAX },
	};

	for (range = ranges; range < ranges + ARRAY_SIZE(ranges); range++) {
		if (!(mask & range->mask) ||
		    (range->value >= range->min && range->value <= range->max))
			continue;
		if (!(range->mask & truncated)) {
			rove_why(&conn->owner, ROVE_ERR_ATTR_RANGE,
				 "ibv_modify_qp() has %s %u, which must be from %u to %u",
				 range->name, range->value, range->min, range->max);
			return false;
		}
		if (conn->strict)
			rove_why(&conn->owner, ROVE_ERR_TRUNCATED,
				 "ibv_modify_qp() has %s %u, which acts as %u", range->name,
				 range->value, range->value & range->max);
	}
	return true;
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	int err = rove_udata_read(udata, NULL, 0, 0);

	if (err)
		return err;
	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (!values_in_range(&owner->qp->conn, attr, mask))
		return -EINVAL;
	if (udata && (mask & IB_QP_STATE))
		err = rove_injects_refusal(to_rove_port(ibqp->device), ibqp->qp_num,
					   ROVE_RULE_MODIFY_QP + attr->qp_state);
	if (err)
		return err;

	mutex_lock(&owner->modify_lock);
	err = rove_qp_modify(owner->qp, attr, mask, udata);
	if (!err && (mask & IB_QP_AV)) {
		owner->av = attr->ah_attr;
		owner->av.grh.sgid_attr = NULL;
	}
	if (!err && (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RESET)
		purge_kernel_cqs(ibqp);
	mutex_unlock(&owner->modify_lock);
	return err;
}

/*
 * "rdma resource" shows every QP to every user, and queries it with no mask. Whoever
 * knows the next PSN of a connection can forge its packets, so only its own user is told.
 */
static void hide_psns_from_others(const struct rove_owner *owner, struct ib_qp_attr *attr)
{
	if ((pid_vnr(owner->pid) && !owner->is_admin && uid_eq(owner->uid, current_euid())) ||
	    ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN))
		return;
	attr->rq_psn = 0;
	attr->sq_psn = 0;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	bool signal_all = false;

	/* An error for a QP that is being destroyed would end a listing of all the others. */
	*attr = (struct ib_qp_attr){ .qp_state = IB_QPS_ERR, .port_num = ROVE_PORT_NUM };
	mutex_lock(&owner->modify_lock);
	if (owner->qp) {
		rove_qp_query(owner->qp, attr);
		if (!mask)
			hide_psns_from_others(&owner->qp->conn.owner, attr);
		get_capacities(owner->qp, &attr->cap);
		signal_all = owner->qp->conn.signal_all;
	}
	attr->ah_attr = owner->av;
	mutex_unlock(&owner->modify_lock);

	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = ROVE_PORT_NUM,
	};
	return 0;
}

const struct ib_device_ops rove_qp_ops = {
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, rove_ib_qp, ibqp),
};
