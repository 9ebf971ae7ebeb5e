// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Sends datagrams, QP1's too. Nothing acknowledges one, so it completes once the host has taken it. */
#include "object/ah.h"
#include "requester/internal.h"

/* In a work request's Q_Key, this bit stands for the QP's own. */
#define QKEY_OWN	BIT(31)

static enum rove_reason req_add_datagram(struct rove_requester *req, struct rove_mem *mem,
					 struct rove_wqe *wqe, struct rove_train *train)
{
	u8 opcode = ROVE_SERVICE_UD | rove_data_operation(wqe->kind.traits, true, true);
	const struct rove_send_datagram *dest = &wqe->wr.datagram;
	struct rove_flow *flow = &req->sender.flow;
	const struct rove_conn *conn = req->conn;
	struct rove_packet pkt;

	if (wqe->error)
		return wqe->error;
	if (wqe->length > rove_conn_ud_mtu(conn))
		return rove_why(&conn->owner, ROVE_ERR_WQE_LENGTH,
				"a datagram of %u bytes exceeds the port's MTU, %u", wqe->length,
				rove_conn_ud_mtu(conn));
	if (!rove_ah_copy_path(conn->port, conn->pd, &wqe->wr, &flow->path))
		return rove_why(&conn->owner, ROVE_ERR_NO_AH,
				"request %llu has an AH that is of another PD, or has gone",
				wqe->wr.wr_id);
	rove_flow_set_port(flow, conn->qpn, dest->qpn & ROVE_QPN_MASK);
	train->class = rove_class_of(&conn->port->settings, &flow->path);
	rove_flow_set_class(flow, train->class.traffic_class);

	rove_packet_init(&pkt, opcode, dest->qpn, req->rec.next_psn, wqe->length);
	rove_wqe_set_last_headers(wqe, &pkt);
	pkt.qkey = dest->qkey & QKEY_OWN ? rove_conn_ud_qkey(conn) : dest->qkey;
	pkt.src_qpn = conn->qpn;
	return rove_wqe_add_packet(wqe, mem, 0, &pkt, train);
}

enum rove_task_status rove_req_build_datagram(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_train *train, struct rove_step *step)
{
	enum rove_task_status status;
	enum rove_reason reason;
	struct rove_wqe *wqe;

	lockdep_assert_held(&req->lock);

	if (req->datagram_sent) {
		req->datagram_sent = false;
		rove_req_complete_wqe(req, ROVE_OK);
	}
	wqe = rove_sq_oldest(&req->sq) ?: rove_req_fetch_wqe(req, mem, &status);
	if (!wqe)
		return status;
	if (!rove_sender_quota(&req->sender, step))
		return ROVE_TASK_BLOCKED;

	rove_train_open(train, &req->sender.flow, rove_conn_counters(req->conn),
			(struct rove_class){}, 1);
	train->charged = true;
	train->next_hop = ROVE_NEXT_HOP_AWAIT;
	reason = req_add_datagram(req, mem, wqe, train);
	rove_train_close(train, false);
	rove_step_charge(step, 1, train->bytes);

	if (unlikely(reason == ROVE_ERR_PAGE_FAULT))
		return ROVE_TASK_BLOCKED;
	if (unlikely(reason))
		rove_req_fail_wqe(req, reason);
	req->datagram_sent = !reason;
	req->rec.next_psn += !reason;
	return ROVE_TASK_MORE;
}
