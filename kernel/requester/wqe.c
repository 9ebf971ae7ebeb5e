// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Fetches work requests, copies their payload into trains, and completes them. */
#include "requester/wqe.h"

/* Every key is checked first, so that a bad request sends nothing at all. */
static void wqe_check_keys(struct rove_wqe *wqe, struct rove_mem *mem)
{
	u32 access = rove_wqe_needs_reply(wqe) ? IB_ACCESS_LOCAL_WRITE : ROVE_ACCESS_LOCAL_READ;

	if (!wqe->error && !(wqe->wr.flags & ROVE_SEND_INLINE))
		wqe->error = rove_mem_check(mem, wqe->sges, wqe->length, access);
	wqe->has_paged_sink = unlikely(mem->saw_paged) && rove_wqe_needs_reply(wqe) &&
			      !(wqe->kind.traits & ROVE_IS_PLACEMENT);
}

static void wqe_explain(const struct rove_requester *req, const struct rove_wqe *wqe)
{
	const struct rove_send_wqe *wr = &wqe->wr;
	u64 id = rove_req_shown_id(req, wqe);

	if (wqe->error == ROVE_ERR_WQE_LENGTH)
		rove_why(&req->conn->owner, wqe->error, "request %llu must be %s long", id,
			 wqe->kind.traits & (ROVE_IS_ATOMIC | ROVE_IS_PLACEMENT) ? "8 bytes" :
										   "at most 2 GiB");
	else
		rove_why(&req->conn->owner, wqe->error,
			 "request %llu cannot have opcode %u, flags %#x and %u SGEs or inline bytes; it takes %u or %u",
			 id, wr->opcode, wr->flags, wr->count, req->sq.max_sge, req->sq.max_inline);
}

static void wqe_inject(const struct rove_requester *req, struct rove_wqe *wqe)
{
	u32 status;

	if (rove_injects(&req->conn->owner, ROVE_INJECT_FAIL, wqe->kind.traits, &status)) {
		wqe->error = ROVE_ERR_INJECTED;
		wqe->injected_status = status;
	}
}

/* Return: a new request, which may have an error; or NULL, and then *@status says why. */
struct rove_wqe *rove_req_fetch_wqe(struct rove_requester *req, struct rove_mem *mem,
				    enum rove_task_status *status)
{
	struct rove_sq *sq = &req->sq;
	struct rove_wqe *wqe;

	lockdep_assert_held(&req->lock);

	*status = ROVE_TASK_BLOCKED;
	if (rove_conn_state(req->conn) != IB_QPS_RTS || !rove_sq_can_fetch(sq))
		return NULL;
	if (unlikely(req->strict) && rove_holds_keep_next(req->strict))
		return NULL;

	wqe = rove_sq_fetch(sq);
	if (!wqe) {
		*status = rove_ring_enable_doorbell(&sq->ring, sq->fetched) ? ROVE_TASK_IDLE :
									      ROVE_TASK_MORE;
		return NULL;
	}
	if (IS_ERR(wqe)) {
		rove_why(&req->conn->owner, ROVE_ERR_BAD_RING,
			 "its send ring claims more requests than it can hold");
		rove_conn_fail_with_event(req->conn, ROVE_ERR_BAD_RING, IB_EVENT_QP_FATAL);
		return NULL;
	}
	if (unlikely(wqe->error))
		wqe_explain(req, wqe);
	else if (rove_rules_in_use(&req->conn->port->rules))
		wqe_inject(req, wqe);
	wqe_check_keys(wqe, mem);
	if (unlikely(req->strict))
		rove_holds_on_fetch(req->strict, wqe);
	return wqe;
}

/* Any failure but a page fault becomes the request's error. */
static enum rove_reason wqe_stop(struct rove_wqe *wqe, enum rove_reason reason)
{
	if (reason != ROVE_ERR_PAGE_FAULT)
		wqe->error = reason;
	return reason;
}

/* Puts @pkt and up to @more like it on the train, with the payload at @offset in the request. */
enum rove_reason rove_wqe_add_run(struct rove_wqe *wqe, struct rove_mem *mem, u32 offset,
				  const struct rove_packet *pkt, u32 more, struct rove_train *train)
{
	enum rove_reason reason = ROVE_OK;

	/* The peer would take a response that is dropped for a page fault for a loss. */
	if (unlikely(wqe->has_paged_sink))
		reason = rove_mem_touch(mem, wqe->sges, offset,
					pkt->traits & ROVE_IS_READ ? pkt->dma_len : wqe->length);
	if (unlikely(reason))
		return wqe_stop(wqe, reason);

	rove_train_add(train, pkt);
	if (wqe->wr.flags & ROVE_SEND_INLINE) {
		rove_train_append(train, (u8 *)wqe->sges + offset, pkt->payload_len, false);
	} else {
		if (more)
			rove_train_allow_run(train, more);
		reason = rove_mem_gather(mem, wqe->sges, offset, pkt->payload_len,
					 ROVE_ACCESS_LOCAL_READ, train);
	}
	rove_train_seal(train);
	return unlikely(reason) ? wqe_stop(wqe, reason) : ROVE_OK;
}

/* Retires the oldest request. An error is reported even if the request is unsignalled. */
void rove_req_complete_wqe(struct rove_requester *req, enum rove_reason reason)
{
	const struct rove_wqe *wqe = rove_sq_oldest(&req->sq);
	struct rove_cqe *cqe = &req->cqes[req->cqe_count];
	struct rove_conn *conn = req->conn;
	u32 index = req->sq.retired;

	lockdep_assert_held(&req->lock);

	if (unlikely(req->strict) && !reason)
		rove_holds_check_oldest(req->strict);
	rove_sq_retire(&req->sq);
	if (likely(!reason) && !conn->signal_all && !(wqe->wr.flags & ROVE_SEND_SIGNALED))
		return;

	req->sq.signalled_end = req->sq.retired;
	*cqe = (struct rove_cqe){
		.wr_id = wqe->wr.wr_id,
		.wqe_index = index,
		.byte_len = wqe->length,
		.opcode = wqe->kind.wc_opcode,
	};
	if (unlikely(reason)) {
		rove_conn_set_error(conn, cqe, reason);
		if (reason == ROVE_ERR_INJECTED)
			cqe->status = wqe->injected_status;
		rove_conn_count(conn,
				reason == ROVE_ERR_FLUSHED ? ROVE_SEND_FLUSHES : ROVE_SEND_ERRORS);
	}
	if (++req->cqe_count == ARRAY_SIZE(req->cqes) || rove_rules_in_use(&conn->port->rules))
		rove_req_push_completions(req);
}

/* Fails the oldest request, and with it the QP or, if that is unreliable, its send queue. */
void rove_req_fail_wqe(struct rove_requester *req, enum rove_reason reason)
{
	struct rove_conn *conn = req->conn;

	if (rove_reasons[reason].counter)
		rove_conn_count(conn, rove_reasons[reason].counter);
	/* The state changes first, for a program that queries it once it has the completion. */
	if (rove_conn_is_reliable(conn))
		rove_conn_fail(conn, reason);
	else
		rove_conn_fail_sq(conn, reason);
	rove_req_complete_wqe(req, reason);
}

/* In SQE and ERR: completes every request that has been posted, a batch at a time. */
enum rove_task_status rove_req_flush(struct rove_requester *req, struct rove_step *step)
{
	struct rove_sq *sq = &req->sq;
	int i;

	lockdep_assert_held(&req->lock);

	for (i = 0; i < ROVE_FLUSH_BATCH; i++) {
		const struct rove_wqe *wqe = rove_sq_oldest(sq) ?: rove_sq_fetch(sq);

		/* A ring with an impossible tail is treated as empty. */
		if (IS_ERR_OR_NULL(wqe))
			return rove_ring_enable_doorbell(&sq->ring, sq->fetched) || wqe ?
			       ROVE_TASK_IDLE : ROVE_TASK_MORE;
		rove_req_complete_wqe(req, ROVE_ERR_FLUSHED);
		rove_step_charge(step, 1, 0);
	}
	return ROVE_TASK_MORE;
}
