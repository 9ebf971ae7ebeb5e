// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "net/group.h"
#include "transport/completer.h"
#include "transport/congestion.h"
#include "transport/datagram.h"
#include "transport/dispatch.h"
#include "transport/replies.h"
#include "transport/responder.h"

#define PKEY_FULL_MEMBER	0x8000

/*
 * A run of packets of one kind for one QP. GRO may have merged those of several.
 * The checks, the lock and the engines are once a run, which is what merges its ACKs.
 */
struct run {
	struct rove_rx *rx;
	struct rove_packet *pkt;
	bool ended;	/* pkt is now the first of the next run, if there is one */
	bool has_next;
	u32 packets;
	u32 bytes;
	struct rove_memory memory;
};

/* Moves on to the next packet. Return: whether it belongs to this run. */
static bool continues(struct run *run, const struct rove_qp *qp, u32 response)
{
	const struct rove_packet *pkt = run->pkt;

	run->has_next = rove_rx_next(run->rx, run->pkt);
	run->ended = !run->has_next || pkt->dest_qpn != qp->qpn || pkt->pkey != ROVE_DEFAULT_PKEY ||
		     (pkt->opcode & ROVE_SERVICE_MASK) != qp->service ||
		     (pkt->traits & ROVE_IS_RESPONSE) != response;
	if (run->ended)
		return false;
	run->packets++;
	run->bytes += run->rx->wire_len;
	return true;
}

static struct rove_memory *memory_for(struct run *run, const struct rove_qp *qp,
				      struct rove_fault *fault)
{
	run->memory.qp = qp;
	run->memory.pd = qp->pd;
	run->memory.fault = fault;
	return &run->memory;
}

static void rest(struct run *run)
{
	rove_rx_rest(run->rx);
	rove_memory_release(&run->memory);
}

static bool is_from_peer(const struct rove_sender *sender, const struct rove_rx *rx)
{
	const struct rove_path *path = &sender->flow.path;

	return ipv6_addr_equal(&path->remote, &rx->remote) &&
	       rove_address_equal(&path->local, &rx->source->address);
}

/* GRO merges only packets of one class, so a mark is on all of an skb or on none. */
static bool is_marked(const struct rove_rx *rx)
{
	return INET_ECN_is_ce(rove_rx_traffic_class(rx));
}

static void notify(struct run *run, struct rove_qp *qp)
{
	spin_lock(&qp->resp.lock);
	if (rove_qp_receives(qp))
		rove_congestion_on_mark(qp, rove_rx_traffic_class(run->rx));
	spin_unlock(&qp->resp.lock);
	rove_engine_run(&qp->resp.engine);
}

/* Each of these returns whether the QP was there to take the first packet. */
static bool deliver_responses(struct run *run, struct rove_qp *qp)
{
	/* ACKs are not paced, so to slow them would only slow the peer's data. */
	bool congested = (run->pkt->traits & ROVE_IS_READ) && is_marked(run->rx);
	bool taken;

	spin_lock(&qp->req.lock);
	taken = rove_qp_sends(qp) && is_from_peer(&qp->req.sender, run->rx);
	while (likely(taken)) {
		rove_completer_receive(qp, memory_for(run, qp, &qp->req.fault), run->rx, run->pkt);
		if (!rove_qp_sends(qp) || !continues(run, qp, ROVE_IS_RESPONSE))
			break;
	}
	if (unlikely(congested) && taken)
		qp->req.rec.window.doubling = false;
	spin_unlock(&qp->req.lock);
	if (unlikely(!taken))
		return false;

	rest(run);
	if (unlikely(congested))
		notify(run, qp);
	rove_engine_run(&qp->req.engine);
	return true;
}

static bool deliver_requests(struct run *run, struct rove_qp *qp)
{
	bool taken, due;

	spin_lock(&qp->resp.lock);
	taken = qp->responds && rove_qp_receives(qp) && is_from_peer(&qp->resp.sender, run->rx);
	while (likely(taken)) {
		rove_responder_receive(qp, memory_for(run, qp, &qp->resp.fault), run->rx, run->pkt);
		if (!rove_qp_receives(qp) || !continues(run, qp, 0))
			break;
	}
	due = rove_replies_due(&qp->resp);
	spin_unlock(&qp->resp.lock);
	if (unlikely(!taken))
		return false;

	rest(run);
	if (unlikely(is_marked(run->rx)))
		notify(run, qp);
	else if (due)
		rove_engine_run(&qp->resp.engine);
	return true;
}

static bool deliver_datagram(struct run *run, struct rove_qp *qp)
{
	const struct rove_source *source = run->rx->source;
	bool taken;

	if (source->port != qp->port && !rove_source_find(&source->address, qp->port))
		return false;

	spin_lock(&qp->resp.lock);
	taken = rove_qp_receives(qp);
	if (likely(taken))
		rove_datagram_receive(qp, memory_for(run, qp, &qp->resp.fault), run->rx, run->pkt);
	spin_unlock(&qp->resp.lock);
	rove_memory_release(&run->memory);
	return taken;
}

static bool deliver_cnp(struct run *run, struct rove_qp *qp)
{
	bool taken;

	rove_qp_lock_both(qp);
	taken = qp->service != ROVE_SERVICE_UD && rove_qp_receives(qp) &&
		is_from_peer(&qp->req.sender, run->rx);
	if (taken)
		rove_qp_count(qp, rove_congestion_on_cnp(qp) ? ROVE_CNPS_HANDLED :
							       ROVE_CNPS_IGNORED);
	rove_qp_unlock_both(qp);
	return taken;
}

static bool deliver_to(struct run *run, struct rove_qp *qp)
{
	if (unlikely(run->pkt->opcode == ROVE_OPCODE_CNP))
		return deliver_cnp(run, qp);
	if (unlikely(qp->service != (run->pkt->opcode & ROVE_SERVICE_MASK)))
		return false;
	if (qp->service == ROVE_SERVICE_UD)
		return deliver_datagram(run, qp);
	return run->pkt->traits & ROVE_IS_RESPONSE ? deliver_responses(run, qp) :
						     deliver_requests(run, qp);
}

static void count_run(const struct run *run, struct rove_counters __percpu *counters)
{
	rove_counters_add(counters, ROVE_RX_PACKETS, run->packets);
	rove_counters_add(counters, ROVE_RX_BYTES, run->bytes);
	if (unlikely(is_marked(run->rx)))
		rove_counters_add(counters, ROVE_RX_MARKED, run->packets);
}

static bool deliver_to_group(struct run *run, const struct rove_group *group)
{
	const struct rove_member *member;
	bool taken = false;

	if (run->pkt->dest_qpn != ROVE_MULTICAST_QPN ||
	    (run->pkt->opcode & ROVE_SERVICE_MASK) != ROVE_SERVICE_UD)
		return false;

	list_for_each_entry_rcu(member, &group->members, link) {
		struct rove_qp *qp = rove_qp_get(run->rx->source->port, member->qpn);

		if (!qp)
			continue;
		rove_rx_rewind(run->rx, run->pkt);
		taken |= deliver_to(run, qp);
		rove_qp_put(qp);
	}
	return taken;
}

static void deliver(struct run *run)
{
	const struct rove_group *group = rove_source_group(run->rx->source);
	struct rove_port *port = run->rx->source->port;
	struct rove_qp *qp = NULL;
	bool taken;

	if (unlikely((run->pkt->pkey | PKEY_FULL_MEMBER) != ROVE_DEFAULT_PKEY)) {
		rove_count(port, ROVE_RX_BAD_PKEY);
		count_run(run, port->ledger.common);
		return;
	}

	if (likely(!group))
		qp = rove_qp_get(port, run->pkt->dest_qpn);
	taken = qp ? deliver_to(run, qp) : group && deliver_to_group(run, group);
	if (unlikely(!taken))
		rove_count(port, run->pkt->opcode == ROVE_OPCODE_CNP ? ROVE_CNPS_IGNORED :
								       ROVE_RX_NO_QP);
	count_run(run, qp && taken ? rove_qp_counters(qp) : port->ledger.common);
	if (qp)
		rove_qp_put(qp);
}

void rove_dispatch(struct rove_rx *rx)
{
	struct rove_packet pkt;
	bool more = rove_rx_next(rx, &pkt);

	while (more) {
		struct run run = { .rx = rx, .pkt = &pkt, .packets = 1, .bytes = rx->wire_len };

		deliver(&run);
		more = run.ended ? run.has_next : rove_rx_next(rx, &pkt);
	}
}
