// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "net/group.h"
#include "transport/completer.h"
#include "transport/datagram.h"
#include "transport/dispatch.h"
#include "transport/replies.h"
#include "transport/responder.h"

#define PKEY_FULL_MEMBER	0x8000

/* A run of packets for one QP. GRO may have merged the packets of several. */
struct visit {
	struct rove_rx *rx;
	struct rove_qp *qp;
	struct rove_memory memory;
	bool run_requester;
	bool run_responder;
};

/* The engines run once for the whole run, which is what merges its ACKs. */
static void leave(struct visit *visit)
{
	struct rove_qp *qp = visit->qp;

	if (!qp)
		return;
	rove_rx_rest(visit->rx);
	rove_memory_release(&visit->memory);
	if (visit->run_responder)
		rove_engine_run(&qp->resp.engine);
	if (visit->run_requester)
		rove_engine_run(&qp->req.engine);
	rove_qp_put(qp);
}

static void enter(struct visit *visit, u32 qpn)
{
	struct rove_rx *rx = visit->rx;
	struct rove_qp *qp = rove_qp_get(rx->source->port, qpn);

	*visit = (struct visit){ .rx = rx, .qp = qp, .memory.qp = qp };
}

static struct rove_memory *memory_for(struct visit *visit, struct rove_fault *fault)
{
	visit->memory.pd = visit->qp->pd;
	visit->memory.fault = fault;
	return &visit->memory;
}

static bool is_from_peer(const struct rove_sender *sender, const struct rove_rx *rx)
{
	const struct rove_path *path = &sender->flow.path;

	return ipv6_addr_equal(&path->remote, &rx->remote) &&
	       rove_address_equal(&path->local, &rx->source->address);
}

/* Each of these returns whether the QP was there to take the packet. */
static bool deliver_response(struct visit *visit, const struct rove_packet *pkt)
{
	struct rove_qp *qp = visit->qp;
	enum ib_qp_state state;
	bool taken;

	spin_lock(&qp->req.lock);
	state = rove_qp_state(qp);
	taken = (state == IB_QPS_RTS || state == IB_QPS_SQD) &&
		is_from_peer(&qp->req.sender, visit->rx);
	if (likely(taken))
		rove_completer_receive(qp, memory_for(visit, &qp->req.fault), visit->rx, pkt);
	spin_unlock(&qp->req.lock);
	visit->run_requester |= taken;
	return taken;
}

static bool deliver_request(struct visit *visit, const struct rove_packet *pkt)
{
	struct rove_qp *qp = visit->qp;
	bool taken;

	spin_lock(&qp->resp.lock);
	taken = qp->responds && rove_qp_receives(qp) && is_from_peer(&qp->resp.sender, visit->rx);
	if (likely(taken)) {
		rove_responder_receive(qp, memory_for(visit, &qp->resp.fault), visit->rx, pkt);
		visit->run_responder = rove_replies_due(&qp->resp);
	}
	spin_unlock(&qp->resp.lock);
	return taken;
}

static bool deliver_datagram(struct visit *visit, const struct rove_packet *pkt)
{
	const struct rove_source *source = visit->rx->source;
	struct rove_qp *qp = visit->qp;
	bool taken;

	if (source->port != qp->port && !rove_source_find(&source->address, qp->port))
		return false;

	spin_lock(&qp->resp.lock);
	taken = rove_qp_receives(qp);
	if (likely(taken))
		rove_datagram_receive(qp, memory_for(visit, &qp->resp.fault), visit->rx, pkt);
	spin_unlock(&qp->resp.lock);
	return taken;
}

static bool deliver_to(struct visit *visit, u32 qpn, const struct rove_packet *pkt)
{
	if (!visit->qp || visit->qp->qpn != qpn) {
		leave(visit);
		enter(visit, qpn);
	}
	if (!visit->qp || visit->qp->service != (pkt->opcode & ROVE_SERVICE_MASK))
		return false;

	if (visit->qp->service == ROVE_SERVICE_UD)
		return deliver_datagram(visit, pkt);
	return pkt->traits & ROVE_IS_RESPONSE ? deliver_response(visit, pkt) :
						deliver_request(visit, pkt);
}

static bool deliver(struct visit *visit, const struct rove_packet *pkt)
{
	const struct rove_group *group = rove_source_group(visit->rx->source);
	const struct rove_member *member;
	bool taken = false;

	if (likely(!group))
		return deliver_to(visit, pkt->dest_qpn, pkt);
	if (pkt->dest_qpn != ROVE_MULTICAST_QPN)
		return false;

	list_for_each_entry_rcu(member, &group->members, link) {
		rove_rx_rewind(visit->rx, pkt);
		taken |= deliver_to(visit, member->qpn, pkt);
	}
	return taken;
}

void rove_dispatch(struct rove_rx *rx)
{
	struct rove_port *port = rx->source->port;
	struct visit visit = { .rx = rx };
	struct rove_packet pkt;

	while (rove_rx_next(rx, &pkt)) {
		if (unlikely((pkt.pkey | PKEY_FULL_MEMBER) != ROVE_DEFAULT_PKEY))
			rove_count(port, ROVE_RX_BAD_PKEY);
		else if (unlikely(pkt.opcode == ROVE_OPCODE_CNP))
			rove_count(port, ROVE_RX_CNP_IGNORED);
		else if (unlikely(!deliver(&visit, &pkt)))
			rove_count(port, ROVE_RX_NO_QP);
	}
	leave(&visit);
}
