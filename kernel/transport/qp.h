/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A queue pair: a requester and a responder, each with a lock and an engine of
 * its own, so that the two directions run side by side.
 * Lock order and teardown: Documentation/locking.md.
 */
#ifndef ROVE_TRANSPORT_QP_H
#define ROVE_TRANSPORT_QP_H

#include "object/cq.h"
#include "object/sq.h"
#include "object/srq.h"
#include "object/users.h"
#include "proto/reads.h"
#include "proto/recovery.h"
#include "proto/sequence.h"
#include "transport/engine.h"
#include "transport/fault.h"
#include "transport/sender.h"

#define ROVE_GSI_QPN		1
#define ROVE_RNR_RETRY_FOREVER	7

/* The send queue's side. */
struct rove_requester {
	struct rove_engine engine;

	spinlock_t lock;	/* BHs off; guards all below */
	struct rove_sq sq;
	struct rove_fault fault;
	struct rove_sender sender;
	u32 sending;		/* the WQE that next_psn is in; sq.fetched if none */
	struct rove_recovery rec;
	struct rove_reads reads;	/* and atomics */

	u8 retries_left;
	u8 rnr_retries_left;
	u8 early_nak;		/* a fatal one that overtook responses, or 0 */
	u32 early_nak_psn;
	u64 ack_deadline_ns;	/* 0 until the engine starts the clock */
	u64 gap_paid_until_ns;	/* before this, a missing response costs no further retry */
	u64 rnr_deadline_ns;	/* send nothing before this, if it is not 0 */
	bool rnr_probing;	/* one packet at a time, until one is accepted */
	bool drain_event_due;
};

/* The answer to a request that needs more than an ACK, kept in case it is asked again. */
struct rove_reply {
	u32 first_psn;
	u32 end_psn;
	u32 msn;
	bool is_atomic;
	bool answered;		/* in full, at least once */
	bool pending;
	bool starting;		/* the next packet opens a response */
	const struct ib_pd *pd;	/* only ever compared */
	u64 original;		/* the result of an atomic */
	struct rove_sge range;	/* of a READ as first asked */
	struct rove_sge unsent;	/* what is left of it to send now */
	u32 next_psn;
	bool doubled;		/* that packet is to be sent twice */
};

/* The receive queue's side. */
struct rove_responder {
	struct rove_engine engine;

	spinlock_t lock;	/* BHs off, after the requester's; guards all below */
	struct rove_rq rq;	/* unused with an SRQ */
	struct rove_recv *recv;
	bool claimed;		/* recv holds a request that is not yet completed */
	bool last_wqe_reported;
	u32 srqn;		/* XRC: where the latest request went */
	struct rove_fault fault;
	struct rove_sender sender;
	struct rove_sequence seq;
	u32 msn;
	u32 message;		/* ROVE_IS_SEND or ROVE_IS_WRITE in mid-message, else 0 */
	struct rove_sge write;	/* what is left of that WRITE's target */
	u32 write_len;
	bool refused;		/* a fatal NAK is due, and nothing is accepted */
	bool established;
	bool hold_closed;
	u64 hold_deadline_ns;	/* 0 until the engine starts the clock */
	struct rove_notifier notifier;
	struct rove_class marked_class;

	/* Responses leave in PSN order: the pending replies, then the one ACK or NAK. */
	u32 wary_trains;	/* to go in short turns, as the requester has gone back */
	struct rove_reply repair;	/* a gap in one, asked for again; it goes first */
	struct rove_reply *replies;
	u32 reply_slots;	/* a power of two, at least max_dest_rd_atomic */
	u32 replies_kept;	/* how many slots have been used */
	u32 reply_end;		/* free-running, one past the newest */
	u32 reply_next;		/* none before this one is pending */
	struct {
		bool pending;
		u8 syndrome;
		u32 psn;
		u32 msn;
	} ack;
};

struct rove_qp {
	/* Fixed before the QP is published. */
	struct ib_qp *ibqp;
	struct rove_port *port;
	const struct ib_pd *pd;
	struct rove_cq *send_cq;
	struct rove_cq *recv_cq;
	struct rove_srq *srq;
	const struct ib_xrcd *xrcd;	/* an XRC target has this, and none of the four above */
	struct rove_region *region;
	struct socket *account;	/* of both senders */
	u64 cookie;		/* marks its completions for their consumer */
	u32 qpn;
	u8 service;		/* enum rove_service */
	bool responds;		/* all but an XRC initiator do */
	bool signal_all;
	struct rove_users users;

	struct rove_counters __percpu *counters;	/* "rdma statistic" may change it */

	/* Either lock allows the step to ERR or SQE; any other change takes both. */
	enum ib_qp_state state;

	/* Written with both locks held. */
	u32 mtu;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	u8 timeout;
	u8 retry_count;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;

	struct rove_requester req ____cacheline_aligned;
	struct rove_responder resp ____cacheline_aligned;
	struct rcu_head rcu;
};

struct rove_qp *rove_qp_create(struct rove_port *port, struct ib_qp *ibqp,
			       const struct ib_qp_init_attr *init, struct ib_ucontext *ucontext,
			       u64 cookie);
void rove_qp_destroy(struct rove_qp *qp);
struct rove_qp *rove_qp_get(struct rove_port *port, u32 qpn);
void rove_qp_doorbell(struct rove_qp *qp);
void rove_qps_init(void);
void rove_qps_exit(void);

static inline void rove_qp_put(struct rove_qp *qp)
{
	rove_users_leave(&qp->users);
}

static inline enum ib_qp_state rove_qp_state(const struct rove_qp *qp)
{
	return READ_ONCE(qp->state);
}

/* Call under RCU or with BHs off. */
static inline struct rove_counters __percpu *rove_qp_counters(const struct rove_qp *qp)
{
	return READ_ONCE(qp->counters);
}

static inline void rove_qp_count(const struct rove_qp *qp, enum rove_counter counter)
{
	rove_counters_add(rove_qp_counters(qp), counter, 1);
}

static inline void rove_qp_lock_both(struct rove_qp *qp)
	__acquires(&qp->req.lock) __acquires(&qp->resp.lock)
{
	spin_lock_bh(&qp->req.lock);
	spin_lock(&qp->resp.lock);
}

static inline void rove_qp_unlock_both(struct rove_qp *qp)
	__releases(&qp->resp.lock) __releases(&qp->req.lock)
{
	spin_unlock(&qp->resp.lock);
	spin_unlock_bh(&qp->req.lock);
}

static inline bool rove_qp_is_reliable(const struct rove_qp *qp)
{
	return qp->service == ROVE_SERVICE_RC || qp->service == ROVE_SERVICE_XRC;
}

/* Call under RCU. Return: the shared queue that its receives come from, or NULL. */
static inline struct rove_srq *rove_qp_srq(const struct rove_qp *qp)
{
	return qp->xrcd ? rove_srq_find(qp->port, qp->xrcd, qp->resp.srqn) : qp->srq;
}

/* RTR, RTS, SQD and SQE: the states in which packets are accepted. */
static inline bool rove_qp_receives(const struct rove_qp *qp)
{
	enum ib_qp_state state = rove_qp_state(qp);

	return state >= IB_QPS_RTR && state <= IB_QPS_SQE;
}

/* RTS and SQD: the states in which requests are under way. */
static inline bool rove_qp_sends(const struct rove_qp *qp)
{
	enum ib_qp_state state = rove_qp_state(qp);

	return state == IB_QPS_RTS || state == IB_QPS_SQD;
}

#endif /* ROVE_TRANSPORT_QP_H */
