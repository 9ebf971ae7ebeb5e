// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The network between the two QPs. The caller of sim_create() decides the fate of each frame. */
#include <linux/slab.h>

#include "state.h"

void sim_transmit(struct sim *sim, const struct sim_frame *frame, u32 ticks)
{
	struct sim_frame *other, *copy = sim_first_frame(&sim->unused);
	struct list_head *before = &sim->link;

	if (copy)
		list_del(&copy->link);
	else
		copy = kmalloc(sizeof(*copy), GFP_ATOMIC);
	if (!copy)
		return;
	*copy = *frame;
	copy->due_ns = sim_now_ns + (u64)ticks * SIM_TICK_NS;
	list_for_each_entry_reverse(other, &sim->link, link) {
		if (other->due_ns <= copy->due_ns)
			break;
		before = &other->link;
	}
	list_add_tail(&copy->link, before);
}

void rove_train_open(struct rove_train *train, struct rove_flow *flow,
		     struct rove_counters __percpu *counters, struct rove_class class,
		     u32 max_packets)
{
	train->frame.to = !the_sim->running;
	train->frame.connection = the_sim->connection;
	train->frame.source_port = flow->source_port;
	train->direct = false;
	train->packets = 0;
	train->max_packets = the_sim->config.trains ? max_packets : 1;
	train->bytes = 0;
}

bool rove_train_fits(const struct rove_train *train, const struct rove_packet *pkt)
{
	return !train->packets || (train->packets < train->max_packets &&
				   rove_packet_wire_len(pkt) <= train->segment_len);
}

void rove_train_add(struct rove_train *train, const struct rove_packet *pkt)
{
	train->frame.wire_len = rove_packet_wire_len(pkt);
	train->filled = 0;
	train->run_packets = 0;
	train->failed = false;
	rove_packet_write(pkt, train->frame.header);
	if (!train->packets) {
		train->segment_len = train->frame.wire_len;
		train->first_psn = pkt->psn;
	}
	train->last_psn = pkt->psn;
	the_sim->result.requests_sent += train->frame.to == SIM_RESPONDER &&
					 pkt->opcode != ROVE_OPCODE_CNP;
}

void rove_train_append(struct rove_train *train, const void *data, u32 len, bool may_lend)
{
	memcpy(train->frame.payload + train->filled, data, len);
	train->filled += len;
}

void rove_train_seal(struct rove_train *train)
{
	struct sim_fate fate;
	u32 i;

	if (train->failed)
		return;
	fate = the_sim->config.fate(the_sim->config.arg);
	train->frame.marked = fate.marked;
	if (train->filled && the_sim->recorded < HISTORY)
		the_sim->history[the_sim->recorded++] = train->frame;
	for (i = 0; i < fate.copies; i++)
		sim_transmit(the_sim, &train->frame, SIM_LINK_TICKS + fate.late_ticks[i]);
	train->bytes += train->frame.wire_len;
	train->packets++;
	if (train->frame.wire_len < train->segment_len)
		train->max_packets = train->packets;
}

/* Would an adapter drop @pkt, only because an earlier packet has yet to come? */
static bool sim_is_early(struct sim *sim, const struct rove_packet *pkt)
{
	const struct sim_wr *oldest = &sim->wrs[sim->result.completed];
	u32 ahead;

	if (!(pkt->traits & ROVE_IS_RESPONSE)) {
		ahead = pkt->psn - sim_psn_locked(&sim->qps[SIM_RESPONDER], SIM_RESPONDER);
		ahead &= ROVE_PSN_MASK;
		return ahead && ahead < ROVE_PSN_HALF;
	}
	ahead = (pkt->psn - oldest->first_psn) & ROVE_PSN_MASK;
	return (pkt->traits & ROVE_IS_READ) && oldest->op == SIM_READ &&
	       ahead < rove_psn_count(oldest->length, SIM_MTU) && ahead > oldest->in_order;
}

bool rove_rx_next(struct rove_rx *rx, struct rove_packet *pkt)
{
	while (rx->next < rx->count) {
		const struct sim_frame *frame = rx->frames[rx->next++];

		rx->run = (struct rove_rx_run){};
		rx->payload = frame->payload;
		rx->wire_len = frame->wire_len;
		if (rove_packet_parse(pkt, frame->header, frame->wire_len))
			return true;
		SIM_CHECK(the_sim->forged);
	}
	return false;
}

static void sim_deliver_batch(struct sim *sim, const struct sim_frame *first,
			      struct rove_rx_batch *batch)
{
	struct sim_qp *qp = &sim->qps[first->to];
	bool marked = first->marked;

	if (first->connection != sim->connection) {
		if (!sim_is_early(sim, batch->pkt))
			return;
		sim->result.replayed++;
	}

	if (batch->pkt->opcode == ROVE_OPCODE_CNP) {
		sim->result.cnps++;
		sim_lock(qp);
		rove_requester_on_cnp(qp->req, !rove_responder_on_cnp(qp->resp, sim_now_ns),
				      sim_now_ns);
		sim_unlock(qp);
	} else if (!(batch->pkt->traits & ROVE_IS_RESPONSE)) {
		rove_responder_rcv(qp->resp, batch, marked);
	} else {
		rove_requester_rcv(qp->req, batch, &marked);
	}
}

/* An old frame comes alone, as sim_is_early() must see the state that it meets. */
static bool sim_merges(const struct sim *sim, const struct sim_frame *first,
		       const struct sim_frame *frame)
{
	return frame && frame->due_ns <= sim_now_ns && frame->to == first->to &&
	       frame->marked == first->marked && frame->source_port == first->source_port &&
	       frame->connection == sim->connection && first->connection == sim->connection;
}

/* Delivers the link's @first frame, and those that would be merged with it. */
void sim_deliver(struct sim *sim, struct sim_frame *first)
{
	static const struct rove_gid gid;
	const struct sim_frame *frames[ROVE_TRAIN_MAX_PACKETS];
	struct rove_rx rx = { .gid = &gid, .source_port = first->source_port, .frames = frames };
	struct sim_frame *frame = first;
	struct rove_packet pkt;
	bool more;

	/* Only tasks send, so no frame is used again before this returns. */
	do {
		list_del(&frame->link);
		list_add_tail(&frame->link, &sim->unused);
		rx.frames[rx.count++] = frame;
		frame = sim_first_frame(&sim->link);
	} while (rx.count < ARRAY_SIZE(frames) && sim_merges(sim, first, frame));

	for (more = rove_rx_next(&rx, &pkt); more;) {
		struct rove_rx_batch batch = { .rx = &rx, .pkt = &pkt };

		sim_deliver_batch(sim, first, &batch);
		more = batch.ended ? batch.has_next : rove_rx_next(&rx, &pkt);
	}
}
