// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Connects the two QPs, posts to them, and advances the clock. */
#include <linux/slab.h>

#include "state.h"

#define ACK_TIMEOUT	14	/* 67 ms */
#define RD_ATOMIC	4

u64 sim_now_ns;
u32 sim_counts[ROVE_COUNTERS];
struct sim *the_sim;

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
