// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Executes one request packet with its run, or returns the reason why it is refused. The
 * checks come in the specification's order: opcode sequence, opcode support,
 * READ and atomic resources, receive WQE, R_Key, length. After a reason that
 * gives an RNR NAK, the same packet can be executed again.
 */
#include "responder/execute.h"
#include "responder/recvq.h"
#include "responder/replies.h"

#define REFUSE(resp, reason, ...)	rove_why(&(resp)->conn->owner, reason, __VA_ARGS__)

/* On a reliable QP that is usual, unless it goes on. */
static enum rove_reason resp_no_recv(struct rove_responder *resp)
{
	u64 now_ns = ktime_get_ns();

	rove_conn_count(resp->conn, ROVE_OUT_OF_BUFFER);
	if (!rove_conn_is_reliable(resp->conn))
		return REFUSE(resp, ROVE_ERR_NO_RECV_WQE,
			      "a message from {peer} has found no receive posted, and is lost");
	if (!resp->no_recv_ns || resp->no_recv_psn != resp->expected_psn) {
		resp->no_recv_ns = now_ns;
		resp->no_recv_psn = resp->expected_psn;
	}
	if (now_ns - resp->no_recv_ns >= ROVE_LONG_RNR_NS)
		REFUSE(resp, ROVE_ERR_NO_RECV_WQE,
		       "a message from {peer} has been waiting for a receive for %llu ms",
		       div_u64(now_ns - resp->no_recv_ns, NSEC_PER_MSEC));
	return ROVE_ERR_NO_RECV_WQE;
}

static enum rove_reason resp_lacks_right(struct rove_responder *resp, const char *what,
					 const char *right)
{
	return REFUSE(resp, ROVE_ERR_QP_ACCESS,
		      "%s from {peer} needs IBV_ACCESS_REMOTE_%s, which the QP lacks", what, right);
}

static enum rove_reason resp_bad_word(struct rove_responder *resp, const struct rove_packet *pkt)
{
	return REFUSE(resp, ROVE_ERR_BAD_REQUEST,
		      "an atomic from {peer}, at %#llx, is not for one aligned word of 8 bytes",
		      resp->conn->is_user ? pkt->addr : 0);
}

static enum rove_reason resp_complete_message(struct rove_responder *resp,
					      const struct rove_packet *pkt,
					      enum ib_wc_opcode opcode, u32 length)
{
	struct rove_cqe cqe = {
		.opcode = opcode,
		.byte_len = length,
		.src_qpn = resp->conn->dest_qpn,
	};

	return rove_resp_complete_recv(resp, &cqe, pkt);
}

/*
 * Places the payload of a SEND or a WRITE at @offset in a list, and that of its run too, within
 * @room bytes.
 */
static enum rove_reason resp_place(struct rove_responder *resp, struct rove_mem *mem,
				   const struct rove_sge *sges, u32 offset, u32 room, u32 access,
				   struct rove_rx *rx, const struct rove_packet *pkt)
{
	/*
	 * After a hole, the next packet may be one that is held. And every XRC packet has a header
	 * that names an SRQ, which a run would not check.
	 */
	if (!(pkt->traits & ROVE_IS_LAST) && likely(!resp->has_gap && !resp->conn->xrcd))
		rove_rx_allow_run(rx, pkt, room / pkt->payload_len - 1);
	return rove_mem_scatter(mem, sges, offset, pkt->payload_len, access, rx);
}

/* A fault that also fails the receive work request is left in its error field. */
static enum rove_reason resp_execute_send(struct rove_responder *resp, struct rove_mem *mem,
					  struct rove_rx *rx, const struct rove_packet *pkt)
{
	struct rove_recv *recv = rove_resp_get_recv(resp);
	const struct rove_conn *conn = resp->conn;
	const struct ib_pd *key_pd = mem->pd;
	enum rove_reason reason;

	if (!recv)
		return resp_no_recv(resp);
	if (unlikely(recv->error))
		return ROVE_ERR_RECV_UNUSABLE;
	/* On UC, a message that was cut short may have left this request half filled. */
	if (pkt->traits & ROVE_IS_FIRST)
		recv->filled = 0;
	if (unlikely(conn->strict))
		rove_resp_watch_recv(resp);
	if (unlikely(pkt->payload_len > recv->capacity - recv->filled)) {
		recv->error = REFUSE(resp, ROVE_ERR_RECV_TOO_SHORT,
				     "a SEND from {peer} has %s%u bytes, and receive %llu takes %u",
				     pkt->traits & ROVE_IS_LAST ? "" : "more than ",
				     recv->filled + pkt->payload_len, rove_resp_shown_id(resp),
				     recv->capacity);
		return recv->error;
	}

	if (conn->srq)
		mem->pd = conn->srq->pd;
	reason = resp_place(resp, mem, recv->sges, recv->filled, recv->capacity - recv->filled,
			    IB_ACCESS_LOCAL_WRITE, rx, pkt);
	if (unlikely(reason == ROVE_ERR_PAGE_FAULT))
		return reason;
	if (unlikely(reason)) {
		/* The bad key is our own, so the peer is not told of an access error. */
		recv->error = reason;
		return ROVE_ERR_RECV_UNUSABLE;
	}
	recv->filled += (1 + rx->run.packets) * pkt->payload_len;
	if (!(pkt->traits & ROVE_IS_LAST))
		return ROVE_OK;

	if ((pkt->traits & ROVE_HAS_IETH) &&
	    !rove_key_invalidate(conn->port, key_pd, pkt->invalidate_key, conn->qpn)) {
		recv->error = REFUSE(resp, ROVE_ERR_INVALIDATE,
				     "a SEND from {peer} may not invalidate key %#x",
				     pkt->invalidate_key);
		return recv->error;
	}
	return resp_complete_message(resp, pkt, IB_WC_RECV, recv->filled);
}

/* Checks the whole of the RETH's range, so that a refused request touches nothing. */
static enum rove_reason resp_check_reth(struct rove_responder *resp, struct rove_mem *mem,
					const struct rove_packet *pkt, u32 access,
					struct rove_sge *range)
{
	*range = (struct rove_sge){ .addr = pkt->addr, .length = pkt->dma_len, .key = pkt->rkey };
	return rove_mem_check(mem, range, range->length, access) ?:
	       likely(range->length <= ROVE_MAX_MESSAGE) ? ROVE_OK :
	       REFUSE(resp, ROVE_ERR_BAD_REQUEST, "a request from {peer} exceeds 2 GiB");
}

static enum rove_reason resp_execute_write(struct rove_responder *resp, struct rove_mem *mem,
					   struct rove_rx *rx, const struct rove_packet *pkt)
{
	struct rove_sge *target = &resp->write;
	enum rove_reason reason;
	u32 put_off;

	if (!(resp->conn->access & IB_ACCESS_REMOTE_WRITE))
		return resp_lacks_right(resp, "a WRITE", "WRITE");
	if ((pkt->traits & ROVE_HAS_IMM) && !rove_resp_get_recv(resp))
		return resp_no_recv(resp);

	if (pkt->traits & ROVE_IS_FIRST) {
		reason = resp_check_reth(resp, mem, pkt, IB_ACCESS_REMOTE_WRITE, target);
		if (reason)
			return reason;
		resp->write_len = target->length;
	}
	if (pkt->traits & ROVE_IS_LAST ? pkt->payload_len != target->length :
					 pkt->payload_len >= target->length)
		return REFUSE(resp, ROVE_ERR_BAD_REQUEST,
			      "a WRITE from {peer} does not have the %u bytes that it has announced",
			      resp->write_len);

	put_off = unlikely(resp->late) ? rove_late_on_write(resp->late, mem, rx, pkt) : 0;
	if (unlikely(put_off))
		reason = rove_mem_scatter(mem, target, put_off, pkt->payload_len - put_off,
					  IB_ACCESS_REMOTE_WRITE, rx);
	else	/* The last byte is for a LAST packet. */
		reason = resp_place(resp, mem, target, 0, target->length - 1,
				    IB_ACCESS_REMOTE_WRITE, rx, pkt);
	if (unlikely(reason))
		return reason;
	target->addr += (1 + rx->run.packets) * pkt->payload_len;
	target->length -= (1 + rx->run.packets) * pkt->payload_len;

	if (pkt->traits & ROVE_IS_FIRST)
		rove_conn_count(resp->conn, ROVE_RX_WRITE_REQUESTS);
	if (!(pkt->traits & ROVE_HAS_IMM))
		return ROVE_OK;
	return resp_complete_message(resp, pkt, IB_WC_RECV_RDMA_WITH_IMM, resp->write_len);
}

/* A WRITE with immediate data that has no right to its target fails the receive that it took. */
static enum rove_reason resp_blame_recv(struct rove_responder *resp, const struct rove_packet *pkt,
					enum rove_reason reason)
{
	if (unlikely(reason) && (pkt->traits & ROVE_HAS_IMM) &&
	    rove_reasons[reason].nak == ROVE_NAK_ACCESS && rove_conn_is_reliable(resp->conn))
		resp->recv->error = REFUSE(resp, ROVE_ERR_IMM_ACCESS,
					   "receive %llu has failed with the WRITE that took it",
					   rove_resp_shown_id(resp));
	return reason;
}

/* The memory is read later, as the response is sent. */
static enum rove_reason resp_execute_read(struct rove_responder *resp, struct rove_mem *mem,
					  const struct rove_packet *pkt)
{
	enum rove_reason reason;
	struct rove_sge range;

	if (!(resp->conn->access & IB_ACCESS_REMOTE_READ))
		return resp_lacks_right(resp, "a READ", "READ");
	reason = resp_check_reth(resp, mem, pkt, IB_ACCESS_REMOTE_READ, &range);
	if (reason)
		return reason;

	rove_conn_count(resp->conn, ROVE_RX_READ_REQUESTS);
	rove_replies_add_read(resp, mem->pd, &range);
	if (unlikely(resp->late))
		rove_late_on_read(resp->late);
	return ROVE_OK;
}

static enum rove_reason resp_execute_atomic(struct rove_responder *resp, struct rove_mem *mem,
					    const struct rove_packet *pkt)
{
	enum rove_reason reason;
	u64 original;

	if (!(resp->conn->access & IB_ACCESS_REMOTE_ATOMIC))
		return resp_lacks_right(resp, "an atomic", "ATOMIC");
	if (!IS_ALIGNED(pkt->addr, sizeof(original)))
		return resp_bad_word(resp, pkt);
	reason = unlikely(resp->late) ? rove_late_atomic(resp->late, mem, pkt, &original) :
					rove_mem_atomic(mem, pkt, &original);
	if (reason)
		return reason;

	rove_conn_count(resp->conn, ROVE_RX_ATOMIC_REQUESTS);
	rove_replies_add_atomic(resp, original);
	return ROVE_OK;
}

/* FLUSH and ATOMIC WRITE are answered like a READ of no bytes. */
static enum rove_reason resp_add_empty_reply(struct rove_responder *resp)
{
	rove_replies_add_read(resp, NULL, &(struct rove_sge){});
	return ROVE_OK;
}

static enum rove_reason resp_execute_atomic_write(struct rove_responder *resp, struct rove_mem *mem,
						  struct rove_rx *rx, const struct rove_packet *pkt)
{
	u64 value;

	if (!(resp->conn->access & IB_ACCESS_REMOTE_WRITE))
		return resp_lacks_right(resp, "a WRITE", "WRITE");
	if (!IS_ALIGNED(pkt->addr, sizeof(value)) || pkt->payload_len != sizeof(value) ||
	    pkt->dma_len != sizeof(value))
		return resp_bad_word(resp, pkt);
	rove_rx_read(rx, &value, sizeof(value));
	return rove_mem_atomic(mem, pkt, &value) ?: resp_add_empty_reply(resp);
}

static enum rove_reason resp_execute_flush(struct rove_responder *resp, struct rove_mem *mem,
					   const struct rove_packet *pkt)
{
	struct rove_sge range = { pkt->addr, pkt->dma_len, pkt->rkey };
	enum rove_reason reason;

	if (!pkt->placement || pkt->selectivity > ROVE_SELECT_WHOLE_MR)
		return REFUSE(resp, ROVE_ERR_BAD_REQUEST,
			      "a FLUSH from {peer} has placement %u and selectivity %u",
			      pkt->placement, pkt->selectivity);
	/* rove offers no flush to persistence, so no key has the right to one. */
	if (pkt->placement != ROVE_PLACEMENT_GLOBAL)
		return REFUSE(resp, ROVE_ERR_KEY_ACCESS,
			      "a FLUSH from {peer} asks for persistence");
	if (pkt->selectivity == ROVE_SELECT_WHOLE_MR)
		range.length = 0;
	reason = rove_mem_check_key(mem, range.key, ROVE_ACCESS_FLUSH) ?:
		 rove_mem_check(mem, &range, range.length, ROVE_ACCESS_FLUSH);
	if (reason)
		return reason;

	/* Pairs with any reader that hears of the reply: all earlier WRITEs are visible. */
	smp_mb();
	return resp_add_empty_reply(resp);
}

/* An XRC packet names an SRQ, whose PD its keys must be in. A message cannot change its SRQ. */
static bool resp_select_xrc_srq(struct rove_responder *resp, struct rove_mem *mem,
				const struct rove_packet *pkt)
{
	const struct rove_srq *srq = rove_srq_find(resp->conn->port, resp->conn->xrcd, pkt->srqn);

	if (!srq || ((resp->message || resp->has_recv) && pkt->srqn != resp->srqn))
		return false;
	resp->srqn = pkt->srqn;
	mem->pd = srq->pd;
	return true;
}

/* Only for a packet that would take a receive. */
static bool resp_injects_rnr(struct rove_responder *resp, const struct rove_packet *pkt)
{
	return (pkt->traits & (pkt->traits & ROVE_IS_SEND ? ROVE_IS_FIRST : ROVE_HAS_IMM)) &&
	       rove_injects(&resp->conn->owner, ROVE_INJECT_RNR, pkt->traits, NULL);
}

enum rove_reason rove_resp_execute(struct rove_responder *resp, struct rove_mem *mem,
				   struct rove_rx *rx, const struct rove_packet *pkt)
{
	const struct rove_conn *conn = resp->conn;

	lockdep_assert_held(&resp->lock);

	if (unlikely(pkt->traits & ROVE_IS_FIRST ? resp->message : !(pkt->traits & resp->message)))
		return REFUSE(resp, ROVE_ERR_OPCODE_SEQUENCE,
			      "a packet from {peer} has opcode %#x %s a message", pkt->opcode,
			      resp->message ? "in the middle of" : "without the start of");
	if (unlikely(!rove_payload_fits_mtu(pkt, conn->mtu)))
		return REFUSE(resp, ROVE_ERR_PATH_MTU,
			      "a packet from {peer} has %u bytes, which does not fit path MTU %u",
			      pkt->payload_len, conn->mtu);
	mem->pd = conn->pd;
	if (conn->xrcd && !resp_select_xrc_srq(resp, mem, pkt))
		return REFUSE(resp, ROVE_ERR_NO_XRC_SRQ,
			      "a packet from {peer} is for SRQ %u, which is not in its XRC domain",
			      pkt->srqn);
	if (rove_rules_in_use(&conn->port->rules) && resp_injects_rnr(resp, pkt))
		return ROVE_ERR_NO_RECV_WQE;
	if (unlikely(resp->late))
		rove_late_on_request(resp->late, mem, pkt);

	if (pkt->traits & ROVE_IS_WRITE)
		return resp_blame_recv(resp, pkt, resp_execute_write(resp, mem, rx, pkt));
	if (pkt->traits & ROVE_IS_SEND)
		return resp_execute_send(resp, mem, rx, pkt);

	if (!rove_replies_have_room(resp))
		return REFUSE(resp, ROVE_ERR_TOO_MANY_READS,
			      "{peer} has more READs and atomics under way than max_dest_rd_atomic, %u",
			      conn->max_dest_rd_atomic);
	if (pkt->traits & ROVE_IS_READ)
		return resp_execute_read(resp, mem, pkt);
	if (pkt->traits & ROVE_IS_ATOMIC)
		return resp_execute_atomic(resp, mem, pkt);
	if (pkt->traits & ROVE_HAS_FETH)
		return resp_execute_flush(resp, mem, pkt);
	return resp_execute_atomic_write(resp, mem, rx, pkt);
}
