// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each request has a slot of addresses to itself, the same at both ends. Memory is
 * not stored: a packet's payload is a function of its address and its connection, so
 * that whoever places it can tell whether each byte belongs there.
 */
#include "state.h"

static u8 sim_byte_at(u64 addr)
{
	return 7 * addr + addr / SIM_MTU + 31 * (addr / SLOT_LEN) + 101 * the_sim->connection;
}

static struct sim_wr *sim_wr_at(u64 addr)
{
	return &the_sim->wrs[addr / SLOT_LEN];
}

enum rove_reason rove_mem_check(struct rove_mem *mem, const struct rove_sge *sges, u32 len,
				u32 access)
{
	const u64 size = (u64)the_sim->config.max_wrs * SLOT_LEN;

	if (!len)
		return ROVE_OK;
	if (sges->key != SIM_KEY)
		return ROVE_ERR_NO_KEY;
	return sges->addr >= size || len > size - sges->addr ? ROVE_ERR_KEY_RANGE : ROVE_OK;
}

static enum rove_reason sim_access(const struct rove_sge *sge, u32 offset, u32 len)
{
	SIM_CHECK((u64)offset + len <= sge->length && len <= SIM_MTU);
	return rove_mem_check(NULL, sge, len ? offset + len : 0, 0);
}

static enum rove_reason sim_fill(struct rove_train *train, const struct rove_sge *sges, u32 offset,
				 u32 len)
{
	for (train->filled = 0; train->filled < len; train->filled++)
		train->frame.payload[train->filled] =
			sim_byte_at(sges->addr + offset + train->filled);
	return sim_access(sges, offset, len);
}

enum rove_reason rove_mem_gather(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				 u32 len, u32 access, struct rove_train *train)
{
	enum rove_reason reason = sim_fill(train, sges, offset, len);
	u32 more = reason ? 0 : train->run_packets;
	struct rove_packet pkt;

	train->failed = reason;
	the_sim->result.sent_in_runs += more;
	while (more--) {
		rove_packet_parse(&pkt, train->frame.header, train->frame.wire_len);
		SIM_CHECK(!pkt.ack_request && !(pkt.traits & (ROVE_IS_FIRST | ROVE_IS_LAST)));
		pkt.psn = train->last_psn + 1;
		rove_train_seal(train);
		rove_train_add(train, &pkt);
		offset += len;
		SIM_CHECK(!sim_fill(train, sges, offset, len));
	}
	return reason;
}

/* The data of SENDs and WRITEs must come exactly once, and in order. */
static void sim_place_request(struct sim *sim, u64 addr, u32 len)
{
	struct sim_wr *wr = &sim->wrs[sim->executed];

	while (sim->executed < sim->posted && (wr->op >= SIM_READ || wr->placed == wr->length))
		wr = &sim->wrs[++sim->executed];
	SIM_CHECK(addr == (u64)sim->executed * SLOT_LEN + wr->placed);
	sim_wr_at(addr)->placed += len;
}

/* Programs poll the last byte of a READ, so its last packet must be the last to be placed. */
static void sim_place_response(struct sim_wr *wr, u32 offset, u32 len)
{
	if (!__test_and_set_bit(offset / SIM_MTU, wr->responses))
		wr->placed += len;
	while (wr->in_order < SIM_MAX_PACKETS && test_bit(wr->in_order, wr->responses))
		wr->in_order++;
	SIM_CHECK(offset + len < wr->length || wr->placed == wr->length);
}

static enum rove_reason sim_place(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, const struct rove_rx *rx)
{
	enum rove_reason reason = sim_access(sges, offset, len);
	u64 addr = sges->addr + offset;
	u32 i;

	if (reason || !len || the_sim->forged)
		return reason;

	for (i = 0; i < len; i++)
		SIM_CHECK(rx->payload[i] == sim_byte_at(addr + i));
	if (mem->qpn == the_sim->qps[SIM_RESPONDER].conn.qpn)
		sim_place_request(the_sim, addr, len);
	else
		sim_place_response(sim_wr_at(addr), offset, len);
	return ROVE_OK;
}

/* Takes the next frame of @rx, if it continues the run. */
static bool sim_continue_run(struct rove_rx *rx)
{
	const struct rove_packet *first = rx->run.first;
	const struct sim_frame *frame;
	struct rove_packet pkt;

	if (rx->run.packets == rx->run.most || rx->next == rx->count)
		return false;
	frame = rx->frames[rx->next];
	if (!rove_packet_parse(&pkt, frame->header, frame->wire_len) ||
	    pkt.opcode != first->opcode + !!(first->traits & ROVE_IS_FIRST) ||
	    pkt.dest_qpn != first->dest_qpn || pkt.payload_len != first->payload_len ||
	    pkt.psn != ((first->psn + rx->run.packets + 1) & ROVE_PSN_MASK))
		return false;
	rx->next++;
	rx->payload = frame->payload;
	rx->run.packets++;
	rx->run.wants_ack |= pkt.ack_request;
	the_sim->result.placed_in_runs++;
	return true;
}

enum rove_reason rove_mem_scatter(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, u32 access, struct rove_rx *rx)
{
	enum rove_reason reason = sim_place(mem, sges, offset, len, rx);

	SIM_CHECK(offset + (rx->run.most + 1ULL) * len <= sges->length);
	while (!reason && sim_continue_run(rx))
		SIM_CHECK(!sim_place(mem, sges, offset + rx->run.packets * len, len, rx));
	return reason;
}

enum rove_reason rove_mem_atomic(struct rove_mem *mem, const struct rove_packet *pkt, u64 *value)
{
	*value = the_sim->atomic_word++;
	return ROVE_OK;
}

/* Each atomic adds 1, so its result shows whether any before it was skipped or repeated. */
enum rove_reason rove_mem_store(struct rove_mem *mem, const struct rove_sge *sges, const void *data,
				u32 len)
{
	struct sim_wr *wr = sim_wr_at(sges->addr);

	SIM_CHECK(the_sim->forged || *(const u64 *)data == wr->atomics_before);
	wr->placed = len;
	return ROVE_OK;
}

static void sim_complete(const struct rove_cqe *cqe)
{
	struct sim_result *result = &the_sim->result;
	const struct sim_wr *wr = &the_sim->wrs[cqe->wr_id];

	if (cqe->status == IB_WC_SUCCESS && !the_sim->forged)
		SIM_CHECK(wr->placed == wr->length && cqe->byte_len == wr->length);
	if (cqe->qpn != the_sim->qps[SIM_REQUESTER].conn.qpn)
		return;

	SIM_CHECK(cqe->wr_id == result->completed + result->failed);
	SIM_CHECK(cqe->status != IB_WC_SUCCESS || !result->failed);
	result->completed += cqe->status == IB_WC_SUCCESS;
	result->failed += cqe->status != IB_WC_SUCCESS;
	result->out_of_retries |= cqe->status == IB_WC_RETRY_EXC_ERR;
}

bool rove_cq_push(struct rove_cq *cq, struct rove_cqe *cqes, u32 count, bool solicited)
{
	while (count--)
		sim_complete(cqes++);
	return true;
}

void rove_conn_event(struct rove_conn *conn, enum ib_event_type type)
{
}
