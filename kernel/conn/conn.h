/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the requester and the responder of one QP have in common: the attributes
 * that ibv_modify_qp() sets, the QP's state, and the way to its CQs and its
 * event handler. A UD QP has one too, although it is connected to nothing.
 *
 * It has no lock of its own. Documentation/locking.md has the order of the two
 * that the comments here speak of, the requester's and the responder's.
 */
#ifndef ROVE_CONN_CONN_H
#define ROVE_CONN_CONN_H

#include <rdma/ib_mad.h>

#include "conn/peer.h"
#include "net/rx.h"
#include "object/cq.h"
#include "object/pd.h"
#include "diag/reason.h"
#include "object/srq.h"
#include "proto/run.h"
#include "sched/task.h"

#define ROVE_GSI_QPN		1
#define ROVE_RNR_RETRY_FOREVER	7
/* A wait for a receive goes into the journal once it has lasted this long. */
#define ROVE_LONG_RNR_NS	(500 * NSEC_PER_MSEC)
/* How many work requests a task flushes before it looks at its budget. */
#define ROVE_FLUSH_BATCH	64

struct rove_conn {
	/* Fixed before packets can find the QP. */
	struct ib_qp *ibqp;
	struct rove_port *port;
	const struct ib_pd *pd;
	struct rove_cq *send_cq;
	struct rove_cq *recv_cq;
	struct rove_srq *srq;
	const struct ib_xrcd *xrcd;	/* an XRC target has this, and none of the four above */
	struct sock *sk;		/* is charged for the skbs of both directions */
	struct rove_task *req_task;
	struct rove_task *resp_task;
	u64 cookie;			/* lets a CQ's consumer tell this QP's completions */
	struct rove_owner owner;
	struct rove_user *user;
	struct rove_pd_member pd_member;
	u64 net_cookie;			/* of the only namespace that it may receive in, or 0 */
	u32 qpn;
	u8 service;			/* enum rove_service */
	bool has_responder;		/* false for an XRC initiator, which ignores requests */
	bool signal_all;
	bool is_user;
	bool strict;
	u32 strict_seed;		/* the setting, mixed with the QP's ordinal */

	struct rove_counters __percpu *counters;	/* "rdma statistic" may change it */
	unsigned long events;		/* a bit for each type that event_work is to report */
	struct work_struct event_work;
	u32 min_rtt_ns;		/* the requester writes it, and both read it without a lock */
	u32 napi_id;		/* of the NIC's queue of the latest packet, or 0; no lock */

	/* Either lock allows the step to ERR or SQE; any other change takes both. */
	enum ib_qp_state state;
	enum rove_reason reason;	/* for that step, or ROVE_OK if the program took it */

	/* Written with both locks held, so either is enough to read them. */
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
	struct rove_path path;
	struct rove_peer *peer;	/* that the path leads to, or NULL before there is one */
};

void rove_conn_init_events(struct rove_conn *conn);
void rove_conn_stop_events(struct rove_conn *conn);

/* Call these with either lock held. */
bool rove_conn_complete(struct rove_conn *conn, struct rove_cq *cq, struct rove_cqe *cqes,
			u32 count, bool solicited);
void rove_conn_event(struct rove_conn *conn, enum ib_event_type type);
bool rove_conn_fail(struct rove_conn *conn, enum rove_reason reason);
void rove_conn_fail_sq(struct rove_conn *conn, enum rove_reason reason);

/* A flushed request gets the reason why its QP has failed, if it has one. */
static inline void rove_conn_set_error(const struct rove_conn *conn, struct rove_cqe *cqe,
				       enum rove_reason reason)
{
	cqe->status = rove_reasons[reason].status;
	cqe->reason = reason == ROVE_ERR_FLUSHED ? READ_ONCE(conn->reason) ?: reason : reason;
	/* The verbs leave it undefined. */
	if (conn->strict)
		cqe->byte_len = 0xdeadbeef;
}

/* For the journal. A kernel client's wr_id is a kernel address, so its requests are all 0. */
static inline u64 rove_conn_show_wr_id(const struct rove_conn *conn, u64 wr_id)
{
	return conn->is_user ? wr_id : 0;
}

/* For a failure that no completion reports. */
static inline void rove_conn_fail_with_event(struct rove_conn *conn, enum rove_reason reason,
					     enum ib_event_type type)
{
	if (rove_conn_fail(conn, reason))
		rove_conn_event(conn, type);
}

static inline enum ib_qp_state rove_conn_state(const struct rove_conn *conn)
{
	return READ_ONCE(conn->state);
}

/* RTR, RTS, SQD and SQE: the states in which packets are accepted. */
static inline bool rove_conn_can_recv(const struct rove_conn *conn)
{
	enum ib_qp_state state = rove_conn_state(conn);

	return state >= IB_QPS_RTR && state <= IB_QPS_SQE;
}

/* RTS and SQD: the states in which requests are under way. */
static inline bool rove_conn_can_send(const struct rove_conn *conn)
{
	enum ib_qp_state state = rove_conn_state(conn);

	return state == IB_QPS_RTS || state == IB_QPS_SQD;
}

static inline bool rove_conn_is_reliable(const struct rove_conn *conn)
{
	return conn->service == ROVE_SERVICE_RC || conn->service == ROVE_SERVICE_XRC;
}

static inline bool rove_conn_is_peer(const struct rove_conn *conn, const struct rove_rx *rx)
{
	return ipv6_addr_equal(&conn->path.remote, &rx->remote) &&
	       rove_address_equal(&conn->path.local, &rx->gid->address);
}

static inline u32 rove_conn_ud_qkey(const struct rove_conn *conn)
{
	return conn->qpn == ROVE_GSI_QPN ? IB_QP1_QKEY : conn->qkey;
}

/* A UD QP has no path MTU, and goes by the port's. */
static inline u32 rove_conn_ud_mtu(const struct rove_conn *conn)
{
	return ib_mtu_enum_to_int(READ_ONCE(conn->port->mtu));
}

static inline bool rove_conn_obeys_cnps(const struct rove_conn *conn)
{
	const struct rove_settings *settings = &conn->port->settings;

	return rove_class_obeys_cnps(settings, rove_class_of(settings, &conn->path));
}

static inline bool rove_conn_may_busy_poll(const struct rove_conn *conn)
{
	return conn->is_user && READ_ONCE(conn->port->settings.busy_poll);
}

/* Call under RCU or with BHs off. */
static inline struct rove_counters __percpu *rove_conn_counters(const struct rove_conn *conn)
{
	return READ_ONCE(conn->counters);
}

static inline void rove_conn_count(const struct rove_conn *conn, enum rove_counter counter)
{
	rove_counters_add(rove_conn_counters(conn), counter, 1);
}

/*
 * Consecutive packets of an skb that are for one QP, and are all requests or all
 * responses. GRO may have merged those of several QPs. The look-up, the lock and
 * the task are paid for once for a batch, and so one ACK answers all of it.
 */
struct rove_rx_batch {
	struct rove_rx *rx;
	struct rove_packet *pkt;	/* the current one */
	u32 packets;
	u32 bytes;
	bool ended;			/* pkt is now the first of the next batch, */
	bool has_next;			/* if there is one */
};

/* @is_response is ROVE_IS_RESPONSE or 0. Return: whether the next packet is of this batch. */
static inline bool rove_rx_batch_next(struct rove_rx_batch *batch, const struct rove_conn *conn,
				      u32 is_response)
{
	const struct rove_packet *pkt = batch->pkt;

	batch->packets += batch->rx->run.packets;
	batch->bytes += batch->rx->run.packets * rove_run_wire_len(conn->mtu);
	batch->has_next = rove_rx_next(batch->rx, batch->pkt);
	batch->ended = !batch->has_next || pkt->dest_qpn != conn->qpn ||
		       pkt->pkey != ROVE_DEFAULT_PKEY ||
		       (pkt->opcode & ROVE_SERVICE_MASK) != conn->service ||
		       (pkt->traits & ROVE_IS_RESPONSE) != is_response;
	if (batch->ended)
		return false;
	batch->packets++;
	batch->bytes += batch->rx->wire_len;
	return true;
}

#endif /* ROVE_CONN_CONN_H */
