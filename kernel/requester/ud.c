// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Sends datagrams, QP1's too. Nothing acknowledges one, so it completes once the host has it. */
#include "object/ah.h"
#include "requester/ud.h"
#include "requester/wqe.h"

/* In a work request's Q_Key, this bit stands for the QP's own. */
#define QKEY_OWN	BIT(31)

/* Sets the flow and the train's class up for @wqe. */
static enum rove_reason req_address_train(struct rove_requester *req, const struct rove_wqe *wqe,
					  struct rove_train *train)
{
	struct rove_flow *flow = &req->sender.flow;
	const struct rove_conn *conn = req->conn;

	if (wqe->error)
		return wqe->error;
	if (wqe->length > rove_conn_ud_mtu(conn))
		return rove_why(&conn->owner, ROVE_ERR_WQE_LENGTH,
				"a datagram of %u bytes exceeds the port's MTU, %u", wqe->length,
				rove_conn_ud_mtu(conn));
	if (!rove_ah_copy_path(conn->port, conn->pd, &wqe->wr, &flow->path))
		return rove_why(&conn->owner, ROVE_ERR_NO_AH,
				"request %llu has an AH that is of another PD, or has gone",
				rove_req_shown_id(req, wqe));
	rove_flow_set_port(flow, conn->qpn, wqe->wr.datagram.qpn & ROVE_QPN_MASK);
	train->class = rove_class_of(&conn->port->settings, &flow->path);
	rove_flow_set_class(flow, train->class.traffic_class);
	return ROVE_OK;
}

static bool req_may_follow(const struct rove_wqe *wqe, const struct rove_wqe *first)
{
	return wqe && !wqe->error && wqe->length <= first->length &&
	       wqe->wr.datagram.ah == first->wr.datagram.ah &&
	       wqe->wr.datagram.qpn == first->wr.datagram.qpn;
}

static struct rove_wqe *req_next_datagram(struct rove_requester *req, struct rove_mem *mem,
					  enum rove_task_status *status)
{
	return req->sending != req->sq.fetched ? rove_sq_wqe(&req->sq, req->sending) :
						 rove_req_fetch_wqe(req, mem, status);
}

/* Adds @first, and those after it that go the same way. Return: why it could not add @first. */
static enum rove_reason req_add_datagrams(struct rove_requester *req, struct rove_mem *mem,
					  struct rove_wqe *first, struct rove_train *train)
{
	const struct rove_conn *conn = req->conn;
	enum rove_task_status status;
	struct rove_wqe *wqe = first;
	enum rove_reason reason;
	struct rove_packet pkt;

	do {
		const struct rove_send_datagram *dest = &wqe->wr.datagram;
		u8 opcode = ROVE_SERVICE_UD | rove_data_operation(wqe->kind.traits, true, true);

		rove_packet_init(&pkt, opcode, dest->qpn, req->rec.next_psn, wqe->length);
		if (!rove_train_fits(train, &pkt))
			break;
		rove_wqe_set_last_headers(wqe, &pkt);
		pkt.qkey = dest->qkey & QKEY_OWN ? rove_conn_ud_qkey(conn) : dest->qkey;
		pkt.src_qpn = conn->qpn;
		reason = rove_wqe_add_run(wqe, mem, 0, &pkt, 0, train);
		if (unlikely(reason))
			return wqe == first ? reason : ROVE_OK;
		req->sending++;
		req->rec.next_psn++;
		if (train->packets == train->max_packets)
			break;
		wqe = req_next_datagram(req, mem, &status);
	} while (req_may_follow(wqe, first));
	return ROVE_OK;
}

/* Management datagrams and multicast always go alone. */
static bool req_may_send_several(struct rove_requester *req, const struct rove_wqe *wqe)
{
	u32 qpn = wqe->wr.datagram.qpn & ROVE_QPN_MASK;

	return (req->sending + 1 != req->sq.fetched || rove_sq_data_is_next(&req->sq)) &&
	       qpn != ROVE_GSI_QPN && qpn != ROVE_MULTICAST_QPN;
}

enum rove_task_status rove_req_build_datagram(struct rove_requester *req, struct rove_mem *mem,
					      struct rove_train *train, struct rove_step *step)
{
	struct rove_sender *sender = &req->sender;
	enum rove_task_status status;
	enum rove_reason reason;
	struct rove_wqe *wqe;
	u32 quota;

	lockdep_assert_held(&req->lock);

	rove_req_complete_datagrams(req);
	wqe = req_next_datagram(req, mem, &status);
	if (!wqe)
		return status;
	quota = rove_sender_quota(sender, step);
	if (!quota)
		return ROVE_TASK_BLOCKED;

	rove_train_open(train, &sender->flow, rove_conn_counters(req->conn),
			(struct rove_class){}, 1);
	train->charged = true;
	train->next_hop = ROVE_NEXT_HOP_AWAIT;
	reason = req_address_train(req, wqe, train);
	if (!reason && req_may_send_several(req, wqe))
		train->max_packets = min(quota, rove_sender_unreliable_quota(sender, wqe->length));
	reason = reason ?: req_add_datagrams(req, mem, wqe, train);
	sender->gso.in_use |= train->packets > 1;
	rove_train_close(train, rove_sender_needs_checksum(sender));
	rove_step_charge(step, max(train->packets, 1U), train->bytes);

	if (unlikely(reason == ROVE_ERR_PAGE_FAULT))
		return ROVE_TASK_BLOCKED;
	if (unlikely(reason))
		rove_req_fail_wqe(req, reason);
	return ROVE_TASK_MORE;
}
