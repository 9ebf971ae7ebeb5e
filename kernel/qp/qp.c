// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The lifetime of a queue pair, how packets find it, and its doorbell. */
#include <linux/jhash.h>
#include <linux/slab.h>

#include "net/frame.h"
#include "qp/qp.h"
#include "strict/watch.h"

/*
 * One table for all devices. Devices on stacked netdevs share addresses, so
 * only the QP number can tell which of them a packet is for.
 */
static struct rove_table qp_table;
/*
 * The table is an xarray four levels deep. This direct-mapped cache, read under
 * RCU, has the newest QP for each value of the number's low bits.
 */
static struct rove_qp __rcu *qp_cache[4096];

static struct rove_qp __rcu **qp_cache_slot(u32 qpn)
{
	return &qp_cache[qpn % ARRAY_SIZE(qp_cache)];
}

static struct rove_qp *doorbell_to_qp(struct rove_doorbell *db)
{
	return container_of(db, struct rove_qp, doorbell);
}

static void qp_doorbell_ring(struct rove_doorbell *db)
{
	struct rove_qp *qp = doorbell_to_qp(db);

	/* A strict QP's doorbells are never deferred, so this is process context. */
	if (unlikely(qp->conn.strict)) {
		rove_requester_mark_posted(qp->req);
		if (qp->rq->watch)
			rove_watch_mark_receives(qp->rq->watch, qp->conn.qpn);
	}
	rove_task_make_home(qp->conn.req_task);
	rove_qp_run(qp);
}

static bool qp_doorbell_defer(struct rove_doorbell *db)
{
	struct rove_qp *qp = doorbell_to_qp(db);

	if (qp->conn.strict || !rove_usecnt_tryget(&qp->users))
		return false;
	if (rove_requester_defer_doorbell(qp->req))
		return true;
	rove_qp_put(qp);
	return false;
}

static void qp_doorbell_put(struct rove_doorbell *db)
{
	rove_qp_put(doorbell_to_qp(db));
}

static u32 qp_doorbell_posted(struct rove_doorbell *db)
{
	return rove_ring_tail(&doorbell_to_qp(db)->sq->ring);
}

static const struct rove_doorbell_ops qp_doorbell_ops = {
	.ring	= qp_doorbell_ring,
	.defer	= qp_doorbell_defer,
	.put	= qp_doorbell_put,
	.posted	= qp_doorbell_posted,
};

static enum rove_service qp_service(enum ib_qp_type type)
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

static void qp_init_conn(struct rove_conn *conn, const struct ib_qp_init_attr *init)
{
	conn->state = IB_QPS_RESET;
	conn->counters = conn->port->stats.common;
	conn->service = qp_service(init->qp_type);
	conn->has_responder = init->qp_type != IB_QPT_XRC_INI;
	conn->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	if (init->qp_type == IB_QPT_XRC_TGT) {
		conn->xrcd = init->xrcd;
		return;
	}

	conn->pd = conn->ibqp->pd;
	conn->send_cq = to_rove_cq(init->send_cq);
	if (conn->has_responder) {
		conn->recv_cq = to_rove_cq(init->recv_cq);
		conn->srq = init->srq ? to_rove_srq(init->srq) : NULL;
	}
}

static int qp_make_strict(struct rove_qp *qp, const struct ib_qp_cap *cap)
{
	struct rove_rq *rq = qp->rq;

	qp->sq->exact_depth = cap->max_send_wr;
	qp->sq->max_sge = cap->max_send_sge;
	qp->sq->max_inline = cap->max_inline_data;
	qp->sq->ring.control->strict = true;
	if (!rq->max_sge)
		return 0;
	rq->exact_depth = cap->max_recv_wr;
	rq->ring.control->strict = true;
	rq->watch = rove_watch_create(qp->conn.port, qp->conn.pd, &rq->ring, rq->max_sge);
	return rq->watch ? 0 : -ENOMEM;
}

/* Both rings are in one buffer, as a process may have only so many mappings. */
static int qp_create_halves(struct rove_qp *qp, const struct ib_qp_cap *cap,
			    struct ib_ucontext *ucontext)
{
	struct sock *sk = rove_frame_sock_create();
	struct rove_conn *conn = &qp->conn;
	const struct ib_qp_cap none = {};
	size_t size = 0;

	if (IS_ERR(sk))
		return PTR_ERR(sk);
	conn->sk = sk;

	qp->req = rove_requester_create(conn, conn->xrcd ? &none : cap, &size);
	if (!qp->req)
		return -ENOMEM;
	qp->resp = rove_responder_create(conn, cap, &size);
	if (!qp->resp)
		return -ENOMEM;
	qp->buf = rove_ring_buf_create(ucontext, size);
	if (!qp->buf)
		return -ENOMEM;

	qp->sq = rove_requester_sq(qp->req);
	qp->rq = rove_responder_rq(qp->resp);
	rove_ring_attach(&qp->sq->ring, qp->buf->base);
	rove_ring_attach(&qp->rq->ring, qp->buf->base);
	return conn->strict ? qp_make_strict(qp, cap) : 0;
}

/* Frees a QP, even one that is only partly made. */
static void qp_free(struct rove_qp *qp)
{
	if (qp->buf)
		rove_ring_buf_destroy(qp->buf);
	if (qp->resp)
		rove_responder_destroy(qp->resp);
	if (qp->req)
		rove_requester_destroy(qp->req);
	rove_pd_leave(&qp->conn.pd_member);
	put_pid(qp->conn.owner.pid);
	rove_peer_put(qp->conn.peer);
	if (qp->conn.sk)
		sock_release(qp->conn.sk->sk_socket);
	kfree_rcu(qp, rcu);
}

static int qp_publish(struct rove_qp *qp, enum ib_qp_type type)
{
	struct rove_conn *conn = &qp->conn;
	int err;

	if (type == IB_QPT_GSI) {
		conn->qpn = ROVE_GSI_QPN;
		conn->owner.qpn = conn->qpn;
		return unrcu_pointer(cmpxchg(&conn->port->gsi_qp, NULL, RCU_INITIALIZER(qp))) ?
		       -EBUSY : 0;
	}

	err = rove_table_reserve(&qp_table, &conn->qpn, GFP_KERNEL);
	if (err)
		return err;
	conn->owner.qpn = conn->qpn;
	rove_table_publish(&qp_table, conn->qpn, qp);
	rcu_assign_pointer(*qp_cache_slot(conn->qpn), qp);
	return 0;
}

static void qp_unpublish(struct rove_qp *qp)
{
	u32 qpn = qp->conn.qpn;

	if (qpn == ROVE_GSI_QPN) {
		RCU_INIT_POINTER(qp->conn.port->gsi_qp, NULL);
		return;
	}
	cmpxchg((struct rove_qp __force **)qp_cache_slot(qpn), qp, NULL);
	rove_table_remove(&qp_table, qpn);
}

/* @init has been checked. @ucontext is NULL for a kernel client. */
struct rove_qp *rove_qp_create(struct rove_port *port, struct ib_qp *ibqp,
			       const struct ib_qp_init_attr *init, struct rove_user *user,
			       struct ib_ucontext *ucontext, const struct rove_create_qp_req *req)
{
	struct rove_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);
	int err;

	if (!qp)
		return ERR_PTR(-ENOMEM);

	qp->conn.ibqp = ibqp;
	qp->conn.port = port;
	qp->conn.cookie = req->cookie;
	qp->conn.is_user = ucontext || init->qp_type == IB_QPT_XRC_TGT;
	qp->conn.strict = ucontext && READ_ONCE(port->settings.strict);
	qp->conn.strict_seed = jhash_1word(req->ordinal, READ_ONCE(port->settings.strict_seed));
	qp->conn.owner = qp->conn.is_user ? rove_current_owner(port, 0) :
					    (struct rove_owner){ .port = port };
	get_pid(qp->conn.owner.pid);
	if (qp->conn.is_user && !qp->conn.owner.is_admin)
		qp->conn.net_cookie = current->nsproxy->net_ns->net_cookie;
	qp->conn.user = user;
	qp->conn.owner.peer = &qp->conn.path.remote;
	qp_init_conn(&qp->conn, init);
	rove_conn_init_events(&qp->conn);
	qp->doorbell.ops = &qp_doorbell_ops;
	rove_usecnt_init(&qp->users);

	err = qp_create_halves(qp, &init->cap, ucontext);
	if (!err && qp->conn.pd)
		err = rove_pd_join(&qp->conn.pd_member, to_rove_pd(qp->conn.pd), qp);
	err = err ?: qp_publish(qp, init->qp_type);
	if (err) {
		qp_free(qp);
		return ERR_PTR(err);
	}
	return qp;
}

void rove_qp_destroy(struct rove_qp *qp)
{
	rove_qp_wait_for_posts(qp);

	/*
	 * ib_core lets no further verb in. A received packet, a deferred doorbell or a verb
	 * of its PD may still hold a reference, and this waits for those. That leaves only
	 * each half's own timers, engine and page fault.
	 */
	qp_unpublish(qp);
	rove_usecnt_drain(&qp->users);

	/* Each half may schedule the other's task, so neither is freed until both have stopped. */
	rove_requester_stop(qp->req);
	rove_responder_stop(qp->resp);
	rove_conn_stop_events(&qp->conn);

	/* The provider may still have the rings mapped. */
	rove_ring_kill(&qp->sq->ring);
	rove_ring_kill(&qp->rq->ring);
	qp_free(qp);
}

/* Call under RCU. @port matters only for QP1. Return: a QP to rove_qp_put(), or NULL. */
struct rove_qp *rove_qp_get(struct rove_port *port, u32 qpn)
{
	struct rove_qp *qp = rcu_dereference(*qp_cache_slot(qpn));

	if (unlikely(!qp || qp->conn.qpn != qpn))
		qp = qpn == ROVE_GSI_QPN ? rcu_dereference(port->gsi_qp) :
					   rove_table_find(&qp_table, qpn);
	return qp && rove_usecnt_tryget(&qp->users) ? qp : NULL;
}

/* Moves all of @port's QPs but QP1 to the error state, as a dead adapter would. May sleep. */
void rove_qps_fail(const struct rove_port *port)
{
	unsigned long qpn;
	void *entry;

	xa_for_each(&qp_table.objects, qpn, entry) {
		struct rove_qp *qp;

		rcu_read_lock();
		qp = rove_qp_get(NULL, qpn);
		rcu_read_unlock();
		if (!qp)
			continue;
		if (qp->conn.port == port) {
			rove_qp_lock(qp);
			rove_conn_fail(&qp->conn, ROVE_ERR_INJECTED);
			rove_qp_unlock(qp);
		}
		rove_qp_put(qp);
		cond_resched();
	}
}

void rove_qps_init(void)
{
	rove_table_init(&qp_table, ROVE_GSI_QPN + 1);
}

void rove_qps_exit(void)
{
	rove_table_release(&qp_table);
}
