// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The lifetime of a queue pair, and how packets find it. */
#include <linux/slab.h>

#include "net/output.h"
#include "object/limits.h"
#include "transport/datagram.h"
#include "transport/hold.h"
#include "transport/outbox.h"
#include "transport/qp.h"
#include "transport/requester.h"

/*
 * One table for all devices. Devices on stacked netdevs share addresses, so
 * only the number can tell which of them a packet is for.
 */
static struct rove_table qps;
/* It is four levels deep, so the newest QP for each value of the low bits is here too. */
static struct rove_qp __rcu *newest[1024];

static struct rove_qp __rcu **newest_slot(u32 qpn)
{
	return &newest[qpn % ARRAY_SIZE(newest)];
}

static void qp_free(struct rove_qp *qp)
{
	if (qp->region)
		rove_region_destroy(qp->region);
	if (qp->account)
		sock_release(qp->account);
	rove_hold_close(qp);
	kfree(qp->resp.replies);
	kfree(qp->resp.recv);
	rove_sq_release(&qp->req.sq);
	kfree_rcu(qp, rcu);
}

/*
 * Both rings are in one region, as a process may only have so many mappings.
 * A queue that the QP does not use has a ring all the same, of one slot.
 */
static int create_queues(struct rove_qp *qp, const struct ib_qp_cap *cap,
			 struct ib_ucontext *ucontext)
{
	bool shared = qp->srq || qp->service == ROVE_SERVICE_XRC;
	struct rove_rq *rq = &qp->resp.rq;
	size_t size = 0;

	if (rove_sq_init(&qp->req.sq, &size, qp->xrcd ? &(struct ib_qp_cap){} : cap, qp->service))
		return -ENOMEM;
	rq->max_sge = shared ? 0 : max(cap->max_recv_sge, 1U);
	rove_ring_plan(&rq->ring, &size, shared ? 0 : cap->max_recv_wr,
		       rove_rq_stride(rq->max_sge));
	qp->resp.recv = kmalloc(struct_size(qp->resp.recv, sges, rq->max_sge ?: ROVE_MAX_SGE),
				GFP_KERNEL_ACCOUNT);
	qp->region = rove_region_create(ucontext, size);
	if (!qp->resp.recv || !qp->region)
		return -ENOMEM;

	rove_ring_attach(&qp->req.sq.ring, qp->region->base);
	rove_ring_attach(&rq->ring, qp->region->base);
	return 0;
}

static int open_account(struct rove_qp *qp)
{
	struct socket *account = rove_account_open();

	if (IS_ERR(account))
		return PTR_ERR(account);
	qp->account = account;
	qp->req.sender.flow.account = account->sk;
	qp->resp.sender.flow.account = account->sk;
	return 0;
}

static enum rove_service service_of(enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return ROVE_SERVICE_RC;
	case IB_QPT_UC:
		return ROVE_SERVICE_UC;
	case IB_QPT_XRC_INI:
	case IB_QPT_XRC_TGT:
		return ROVE_SERVICE_XRC;
	default:
		return ROVE_SERVICE_UD;
	}
}

static void take_attributes(struct rove_qp *qp, const struct ib_qp_init_attr *init)
{
	qp->service = service_of(init->qp_type);
	qp->responds = init->qp_type != IB_QPT_XRC_INI;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	if (init->qp_type == IB_QPT_XRC_TGT) {
		qp->xrcd = init->xrcd;
		return;
	}

	qp->pd = qp->ibqp->pd;
	qp->send_cq = to_rove_cq(init->send_cq);
	if (qp->responds) {
		qp->recv_cq = to_rove_cq(init->recv_cq);
		qp->srq = init->srq ? to_rove_srq(init->srq) : NULL;
	}
}

static int publish(struct rove_qp *qp, enum ib_qp_type type)
{
	int err;

	if (type == IB_QPT_GSI) {
		qp->qpn = ROVE_GSI_QPN;
		return unrcu_pointer(cmpxchg(&qp->port->gsi_qp, NULL, RCU_INITIALIZER(qp))) ?
		       -EBUSY : 0;
	}

	err = rove_table_reserve_next(&qps, &qp->qpn, GFP_KERNEL);
	if (err)
		return err;
	rove_table_publish(&qps, qp->qpn, qp);
	rcu_assign_pointer(*newest_slot(qp->qpn), qp);
	return 0;
}

static void unpublish(struct rove_qp *qp)
{
	if (qp->qpn == ROVE_GSI_QPN) {
		RCU_INIT_POINTER(qp->port->gsi_qp, NULL);
		return;
	}
	cmpxchg((struct rove_qp __force **)newest_slot(qp->qpn), qp, NULL);
	rove_table_remove(&qps, qp->qpn);
}

/* @init has been checked. @ucontext is NULL for a kernel client. */
struct rove_qp *rove_qp_create(struct rove_port *port, struct ib_qp *ibqp,
			       const struct ib_qp_init_attr *init, struct ib_ucontext *ucontext,
			       u64 cookie)
{
	struct rove_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);
	int err;

	if (!qp)
		return ERR_PTR(-ENOMEM);

	qp->ibqp = ibqp;
	qp->port = port;
	qp->counters = port->ledger.common;
	qp->cookie = cookie;
	take_attributes(qp, init);
	qp->state = IB_QPS_RESET;
	rove_users_init(&qp->users);
	rove_sequence_start(&qp->resp.seq, 0);
	spin_lock_init(&qp->req.lock);
	spin_lock_init(&qp->resp.lock);
	rove_engine_init(&qp->req.engine,
			 qp->service == ROVE_SERVICE_UD ? rove_datagram_step : rove_requester_step);
	rove_engine_init(&qp->resp.engine, rove_outbox_step);
	rove_fault_init(&qp->req.fault, port, &qp->req.engine);
	rove_fault_init(&qp->resp.fault, port, &qp->resp.engine);

	err = create_queues(qp, &init->cap, ucontext) ?: open_account(qp) ?:
	      publish(qp, init->qp_type);
	if (err) {
		qp_free(qp);
		return ERR_PTR(err);
	}
	return qp;
}

void rove_qp_destroy(struct rove_qp *qp)
{
	unpublish(qp);
	rove_users_drain(&qp->users);

	/* Twice, as a fault or the other engine may kick one just as it is stopped. */
	rove_engine_stop(&qp->req.engine);
	rove_engine_stop(&qp->resp.engine);
	rove_fault_stop(&qp->req.fault);
	rove_fault_stop(&qp->resp.fault);
	rove_engine_stop(&qp->req.engine);
	rove_engine_stop(&qp->resp.engine);

	rove_route_reset(&qp->req.sender.flow.route);
	rove_route_reset(&qp->resp.sender.flow.route);
	rove_ring_kill(&qp->req.sq.ring);
	rove_ring_kill(&qp->resp.rq.ring);
	qp_free(qp);
}

/* Call under RCU. @port matters to QP1 alone. Return: a QP to rove_qp_put(), or NULL. */
struct rove_qp *rove_qp_get(struct rove_port *port, u32 qpn)
{
	struct rove_qp *qp = rcu_dereference(*newest_slot(qpn));

	if (unlikely(!qp || qp->qpn != qpn))
		qp = qpn == ROVE_GSI_QPN ? rcu_dereference(port->gsi_qp) :
					   rove_table_find(&qps, qpn);
	return qp && rove_users_enter(&qp->users) ? qp : NULL;
}

/* Acts on new requests or a new state, in the calling process's time. */
void rove_qp_doorbell(struct rove_qp *qp)
{
	local_bh_disable();
	rove_engine_run(&qp->req.engine);
	if (unlikely(rove_qp_state(qp) == IB_QPS_ERR))
		rove_engine_run(&qp->resp.engine);
	local_bh_enable();
}

void rove_qps_init(void)
{
	rove_table_init(&qps, ROVE_GSI_QPN + 1);
}

void rove_qps_exit(void)
{
	rove_table_release(&qps);
}
