/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A queue pair: a requester and a responder, and the connection that they share.
 * Each half has a lock and a task of its own, so the two directions can run on
 * two CPUs. This folder has what concerns both:
 *
 *	qp.c		lifetime, the table of QP numbers, and the doorbell
 *	modify.c	ibv_modify_qp() and ibv_query_qp()
 *	posted.c	keeps a verb from overtaking the requests that were posted before it
 *	input.c		hands each received packet to the right half of the right QP
 *	status.c	says what its queues are waiting for
 *	explain.c	says why a change or a packet has been refused
 *
 * Documentation/locking.md has the order of the locks, and of teardown.
 */
#ifndef ROVE_QP_QP_H
#define ROVE_QP_QP_H

#include "object/ring_buf.h"
#include "object/usecnt.h"
#include "requester/requester.h"
#include "responder/responder.h"
#include "sched/doorbell.h"

/* Only conn changes once the QP has been created. */
struct rove_qp {
	struct rove_conn conn;
	struct rove_requester *req;
	struct rove_responder *resp;
	struct rove_sq *sq;		/* the producer's side of the two queues */
	struct rove_rq *rq;
	struct rove_ring_buf *buf;	/* has the rings of both */
	struct rove_doorbell doorbell;
	struct rove_usecnt users;
	struct rcu_head rcu;
};

struct rove_qp_cc_info {
	struct rove_requester_info requests;
	struct rove_dcqcn responses;
};

struct rove_queue_status {
	u32 pending;		/* requests */
	u32 capacity;
	const char *waits_for;	/* a word of Documentation/settings.md, or NULL */
};

/* qp.c */
struct rove_qp *rove_qp_create(struct rove_port *port, struct ib_qp *ibqp,
			       const struct ib_qp_init_attr *init, struct rove_user *user,
			       struct ib_ucontext *ucontext, const struct rove_create_qp_req *req);
void rove_qp_destroy(struct rove_qp *qp);
struct rove_qp *rove_qp_get(struct rove_port *port, u32 qpn);
void rove_qps_fail(const struct rove_port *port);
void rove_qps_init(void);
void rove_qps_exit(void);

/* modify.c */
int rove_qp_modify(struct rove_qp *qp, const struct ib_qp_attr *attr, int mask, bool by_user);
void rove_qp_query(struct rove_qp *qp, struct ib_qp_attr *attr);
bool rove_qp_query_cc(struct rove_qp *qp, struct rove_qp_cc_info *info);

/* posted.c. These may sleep. */
void rove_qp_wait_for_posts(struct rove_qp *qp);
void rove_wait_for_posts_with_key(struct rove_pd *pd, u32 key);
void rove_wait_for_posts_with_ah(struct rove_pd *pd, u32 id);

/* status.c */
void rove_qp_query_queues(struct rove_qp *qp, struct rove_queue_status *send,
			  struct rove_queue_status *recv);

/* explain.c */
void rove_qp_explain_drop(struct rove_qp *qp, const struct rove_rx *rx,
			  const struct rove_packet *pkt);
void rove_qp_explain_modify(const struct rove_conn *conn, enum ib_qp_state next, int mask);
void rove_qp_explain_cur_state(const struct rove_conn *conn, u32 claimed);

/* input.c */
rove_rx_handler rove_qp_rcv;

static inline void rove_qp_put(struct rove_qp *qp)
{
	rove_usecnt_put(&qp->users);
}

static inline void rove_qp_lock(struct rove_qp *qp)
{
	spin_lock_bh(rove_requester_lock(qp->req));
	spin_lock(rove_responder_lock(qp->resp));
}

static inline void rove_qp_unlock(struct rove_qp *qp)
{
	spin_unlock(rove_responder_lock(qp->resp));
	spin_unlock_bh(rove_requester_lock(qp->req));
}

/* Acts on new work requests or a new state, in the calling process's own time. */
static inline void rove_qp_run(struct rove_qp *qp)
{
	rove_pd_mark_busy(&qp->conn.pd_member);
	local_bh_disable();
	rove_task_run(qp->conn.req_task);
	if (unlikely(rove_conn_state(&qp->conn) == IB_QPS_ERR))
		rove_task_run(qp->conn.resp_task);
	local_bh_enable();
}

#endif /* ROVE_QP_QP_H */
