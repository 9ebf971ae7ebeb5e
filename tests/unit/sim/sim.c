// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each request has a slot of addresses to itself, the same at both ends. Memory is
 * not stored: a packet's payload is a function of its address and its connection, so
 * that whoever places it can tell whether each byte belongs there.
 */
#include <linux/slab.h>

#include "fakes.h"
#include "proto/psn.h"
#include "requester/requester.h"
#include "responder/responder.h"

#define SLOT_LEN	(SIM_MAX_PACKETS * SIM_MTU)
#define ACK_TIMEOUT	14	/* 67 ms */
#define RD_ATOMIC	4
#define HISTORY		256	/* frames */

#define SIM_CHECK(condition) sim_check(condition, #condition)

struct sim_wr {
	enum sim_op op;
	u32 length;
	u32 atomics_before;
	u32 first_psn;
	u32 placed;		/* bytes, each counted once */
	u32 in_order;		/* a READ: the responses that are placed, up to the first gap */
	DECLARE_BITMAP(responses, SIM_MAX_PACKETS);
};

struct sim_task {
	struct rove_task *task;
	bool runnable;
	u64 wake_ns;
};

struct sim_qp {
	struct ib_qp ibqp;
	struct rove_conn conn;
	struct rove_peer peer;
	struct rove_requester *req;
	struct rove_responder *resp;
	void *rings;
};

struct sim {
	struct sim_config config;
	struct sim_result result;
	bool forged;
	struct rove_port port;
	struct sim_qp qps[2];
	struct sim_task tasks[4];
	u32 task_count;
	enum sim_side running;	/* whose task is taking a step */
	struct list_head link;	/* of frames, by due_ns */
	struct list_head unused;	/* frames; kmalloc() is slow under the sanitizers */

	/* The first frames with data, of every connection. The first old_frames can be replayed. */
	struct sim_frame *history;
	u32 recorded;
	u32 old_frames;
	u8 connection;

	/* Of the present connection. */
	u32 psns_posted;
	u32 posted;
	u32 atomics_posted;
	u64 atomic_word;
	u32 executed;		/* the responder has placed all data before this request */
	struct sim_wr wrs[];
};

u64 sim_now_ns;
u32 sim_counts[ROVE_COUNTERS];
static struct sim *the_sim;

static void sim_check(bool holds, const char *what)
{
	if (!holds && !the_sim->result.error)
		the_sim->result.error = what;
}

/* Tasks. Like the real ones, they are run again by the earliest time that a step has asked for. */

void rove_task_init(struct rove_task *task, rove_task_fn *fn)
{
	task->fn = fn;
	the_sim->tasks[the_sim->task_count++].task = task;
}

void rove_task_run(struct rove_task *task)
{
	struct sim_task *each = the_sim->tasks;

	while (each->task != task)
		each++;
	each->runnable = true;
}

void rove_task_schedule(struct rove_task *task, bool urgent)
{
	rove_task_run(task);
}

void rove_task_schedule_at_home(struct rove_task *task)
{
	rove_task_run(task);
}

void rove_task_stop(struct rove_task *task)
{
}

static void sim_step_tasks(struct sim *sim)
{
	u32 i;

	for (i = 0; i < sim->task_count; i++) {
		struct sim_task *each = &sim->tasks[i];
		struct rove_step step = {};

		if (each->wake_ns && each->wake_ns <= sim_now_ns) {
			each->runnable = true;
			each->wake_ns = 0;
		}
		if (!each->runnable)
			continue;
		each->runnable = false;
		sim->running = i / 2;
		if (each->task->fn(each->task, &step) == ROVE_TASK_MORE)
			each->runnable = true;
		else
			each->wake_ns = min_not_zero(each->wake_ns, step.wake_ns);
	}
}

/* The link. */

static struct sim_frame *sim_first_frame(struct list_head *frames)
{
	return list_first_entry_or_null(frames, struct sim_frame, link);
}

static void sim_transmit(struct sim *sim, const struct sim_frame *frame, u32 ticks)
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

static inline void sim_lock(struct sim_qp *qp)
{
	spin_lock(rove_requester_lock(qp->req));
	spin_lock(rove_responder_lock(qp->resp));
}

static inline void sim_unlock(struct sim_qp *qp)
{
	spin_unlock(rove_responder_lock(qp->resp));
	spin_unlock(rove_requester_lock(qp->req));
}

static u32 sim_psn_locked(struct sim_qp *qp, enum sim_side side)
{
	u32 psn;

	sim_lock(qp);
	psn = side == SIM_REQUESTER ? rove_requester_next_psn(qp->req) :
				      rove_responder_expected_psn(qp->resp);
	sim_unlock(qp);
	return psn;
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
static void sim_deliver(struct sim *sim, struct sim_frame *first)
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

/* Memory. */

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

/* The two QPs. */

static void sim_modify(struct sim *sim, struct sim_qp *qp, enum ib_qp_state state)
{
	const int mask = state == IB_QPS_RTS ? IB_QP_AV | IB_QP_SQ_PSN | IB_QP_RQ_PSN : 0;
	const struct ib_qp_attr attr = {
		.sq_psn = sim->config.first_psn,
		.rq_psn = sim->config.first_psn,
	};

	local_bh_disable();
	sim_lock(qp);
	rove_requester_modify(qp->req, &attr, mask, state);
	rove_responder_modify(qp->resp, &attr, mask, state);
	qp->conn.state = state;
	sim_unlock(qp);
	local_bh_enable();
}

static bool sim_create_qp(struct sim *sim, enum sim_side side)
{
	const struct ib_qp_cap cap = {
		.max_send_wr = side == SIM_REQUESTER ? sim->config.max_wrs : 1,
		.max_recv_wr = side == SIM_RESPONDER ? sim->config.max_wrs : 1,
		.max_send_sge = 1,
	};
	struct sim_qp *qp = &sim->qps[side];
	size_t size = 0;

	qp->conn = (struct rove_conn){
		.ibqp = &qp->ibqp, .port = &sim->port, .qpn = 10 + side, .dest_qpn = 10 + !side,
		.service = ROVE_SERVICE_RC, .has_responder = true, .signal_all = true,
		.mtu = SIM_MTU, .timeout = ACK_TIMEOUT, .retry_count = 7,
		.max_rd_atomic = RD_ATOMIC, .max_dest_rd_atomic = RD_ATOMIC,
		.access = IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC,
	};
	qp->conn.peer = &qp->peer;
	rove_cwnd_init(&qp->peer.cwnd, &sim->port, &qp->conn.path);
	qp->req = rove_requester_create(&qp->conn, &cap, &size);
	qp->resp = rove_responder_create(&qp->conn, &cap, &size);
	qp->rings = kvzalloc(size, GFP_KERNEL);
	if (!qp->req || !qp->resp || !qp->rings || rove_responder_reserve(qp->resp, RD_ATOMIC))
		return false;
	rove_ring_attach(&rove_requester_sq(qp->req)->ring, qp->rings);
	rove_ring_attach(&rove_responder_rq(qp->resp)->ring, qp->rings);
	sim_modify(sim, qp, IB_QPS_RTS);
	return true;
}

struct sim *sim_create(const struct sim_config *config)
{
	struct sim *sim = kvzalloc(struct_size(sim, wrs, config->max_wrs + 1), GFP_KERNEL);

	if (!sim)
		return NULL;
	the_sim = sim;
	sim_now_ns = NSEC_PER_SEC;
	memset(sim_counts, 0, sizeof(sim_counts));
	sim->config = *config;
	INIT_LIST_HEAD(&sim->link);
	INIT_LIST_HEAD(&sim->unused);
	rove_settings_init(&sim->port.settings);
	sim->port.speed_mbps = 10000;
	/* A port that has used up its memory for them queues no packets. */
	atomic_set(&sim->port.ooo_bytes, config->peer_queues_ooo ? 0 : SZ_1G);

	sim->history = kvmalloc_array(HISTORY, sizeof(*sim->history), GFP_KERNEL);
	if (sim->history && sim_create_qp(sim, SIM_REQUESTER) && sim_create_qp(sim, SIM_RESPONDER))
		return sim;
	sim_destroy(sim);
	return NULL;
}

struct sim_result sim_destroy(struct sim *sim)
{
	struct sim_result result;
	struct sim_frame *frame;
	struct sim_qp *qp;

	while ((frame = sim_first_frame(&sim->link) ?: sim_first_frame(&sim->unused))) {
		list_del(&frame->link);
		kfree(frame);
	}
	for (qp = sim->qps; qp < sim->qps + ARRAY_SIZE(sim->qps); qp++) {
		if (qp->req)
			rove_requester_destroy(qp->req);
		if (qp->resp)
			rove_responder_destroy(qp->resp);
		kvfree(qp->rings);
		SIM_CHECK(!qp->peer.cwnd.in_flight);
	}
	SIM_CHECK(atomic_read(&sim->port.ooo_bytes) % SZ_1G == 0);

	result = sim->result;
	result.timeouts = sim_counts[ROVE_ACK_TIMEOUTS];
	kvfree(sim->history);
	kvfree(sim);
	return result;
}

static void sim_post_recv(struct sim *sim, const struct rove_sge *sge)
{
	struct rove_ring *ring = &rove_responder_rq(sim->qps[SIM_RESPONDER].resp)->ring;
	struct rove_recv_wqe *wqe = rove_ring_slot(ring, rove_ring_tail(ring));

	*wqe = (struct rove_recv_wqe){ .wr_id = sim->posted, .num_sge = 1 };
	*(struct rove_sge *)(wqe + 1) = *sge;
	rove_ring_publish(ring, rove_ring_tail(ring) + 1);
}

void sim_post(struct sim *sim, enum sim_op op, u32 packets, u8 short_by)
{
	static const u8 opcodes[SIM_OPS] = {
		IB_WR_RDMA_WRITE, IB_WR_SEND, IB_WR_RDMA_READ, IB_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct sim_qp *qp = &sim->qps[SIM_REQUESTER];
	struct rove_ring *ring = &rove_requester_sq(qp->req)->ring;
	struct rove_send_wqe *wqe = rove_ring_slot(ring, rove_ring_tail(ring));
	struct rove_sge sge = {
		.addr = (u64)sim->posted * SLOT_LEN,
		.length = op == SIM_FETCH_ADD ? sizeof(u64) : packets * SIM_MTU - short_by,
		.key = SIM_KEY,
	};

	sim->wrs[sim->posted] = (struct sim_wr){
		op, sge.length, sim->atomics_posted, sim->config.first_psn + sim->psns_posted,
	};
	sim->psns_posted += rove_psn_count(sge.length, SIM_MTU);
	sim->atomics_posted += op == SIM_FETCH_ADD;
	if (op == SIM_SEND)
		sim_post_recv(sim, &sge);

	*wqe = (struct rove_send_wqe){ .wr_id = sim->posted, .opcode = opcodes[op], .count = 1 };
	wqe->remote = (struct rove_send_remote){ .addr = sge.addr, .rkey = SIM_KEY };
	*(struct rove_sge *)(wqe + 1) = sge;
	rove_ring_publish(ring, rove_ring_tail(ring) + 1);
	sim->posted++;
	rove_task_run(qp->conn.req_task);
}

void sim_reconnect(struct sim *sim)
{
	struct sim_qp *qp;

	for (qp = sim->qps; qp < sim->qps + ARRAY_SIZE(sim->qps); qp++) {
		sim_modify(sim, qp, IB_QPS_RESET);
		sim_modify(sim, qp, IB_QPS_RTS);
	}
	memset(sim->wrs, 0, sim->posted * sizeof(*sim->wrs));
	sim->connection++;
	sim->old_frames = sim->recorded;
	sim->psns_posted = 0;
	sim->posted = 0;
	sim->atomics_posted = 0;
	sim->atomic_word = 0;
	sim->executed = 0;
	sim->result.completed = 0;
	sim->result.failed = 0;
}

void sim_replay(struct sim *sim, u32 choice)
{
	if (sim->old_frames)
		sim_transmit(sim, &sim->history[choice % sim->old_frames], 0);
}

void sim_inject(struct sim *sim, enum sim_side to, const struct rove_packet *pkt)
{
	struct sim_frame frame = {
		.to = to, .connection = sim->connection, .source_port = SIM_FIRST_PORT,
		.wire_len = rove_packet_wire_len(pkt),
	};

	sim->forged = true;
	rove_packet_write(pkt, frame.header);
	sim_transmit(sim, &frame, 0);
}

u32 sim_psn(struct sim *sim, enum sim_side side)
{
	u32 psn;

	local_bh_disable();
	psn = sim_psn_locked(&sim->qps[side], side);
	local_bh_enable();
	return psn;
}

bool sim_step(struct sim *sim)
{
	struct sim_frame *frame = sim_first_frame(&sim->link);
	u64 next_ns = frame ? frame->due_ns : 0;
	u32 i;

	for (i = 0; i < sim->task_count; i++)
		next_ns = sim->tasks[i].runnable ? 1 : min_not_zero(next_ns, sim->tasks[i].wake_ns);
	if (!next_ns)
		return false;
	sim_now_ns = max(sim_now_ns + SIM_TICK_NS, next_ns);

	local_bh_disable();
	while ((frame = sim_first_frame(&sim->link)) && frame->due_ns <= sim_now_ns)
		sim_deliver(sim, frame);
	sim_step_tasks(sim);
	local_bh_enable();
	return true;
}
