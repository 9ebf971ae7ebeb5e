// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Posting for kernel clients, which fills the same rings as the provider does.
 * It may be called with IRQs off, or under a lock that a completion handler
 * takes. Then it leaves all sending and completing to an engine.
 */
#include <linux/sched/stat.h>

#include "verbs/device.h"
#include "verbs/objects.h"

static_assert((int)IB_SEND_FENCE == (int)ROVE_SEND_FENCE);
static_assert((int)IB_SEND_SIGNALED == (int)ROVE_SEND_SIGNALED);
static_assert((int)IB_SEND_SOLICITED == (int)ROVE_SEND_SOLICITED);
static_assert((int)IB_SEND_INLINE == (int)ROVE_SEND_INLINE);

/* Return: the slot at @tail, or NULL if the ring is full. */
static void *free_slot(const struct rove_ring *ring, u32 tail)
{
	return tail - rove_ring_head(ring) < ring->layout.depth ? rove_ring_slot(ring, tail) : NULL;
}

static void ring_doorbell(const struct rove_ring *ring, struct rove_task *task)
{
	if (!rove_ring_wants_doorbell(ring))
		return;
	rove_task_make_home(task);
	rove_task_schedule(task, true);
}

/*
 * If a softirq could interrupt the caller just now, it holds no lock that a completion handler
 * takes. Its requests may then leave at once, as a program's do, which saves a timer and often two
 * context switches. On PREEMPT_RT, such a lock leaves IRQs on, so there it cannot be seen.
 *
 * While other tasks wait for this CPU, they may have requests too, which an engine sends together.
 */
static bool may_send_at_once(void)
{
	return !IS_ENABLED(CONFIG_PREEMPT_RT) && !in_interrupt() && !irqs_disabled() &&
	       single_task_running();
}

static int write_sges(struct rove_sge *to, u32 max_sge, const struct ib_sge *from, u32 count)
{
	u32 i;

	if (count > max_sge)
		return -EINVAL;
	for (i = 0; i < count; i++)
		to[i] = (struct rove_sge){ from[i].addr, from[i].length, from[i].lkey };
	return 0;
}

static int write_inline(struct rove_send_wqe *wqe, u32 max_inline, const struct ib_send_wr *wr)
{
	const struct ib_sge *sge;

	wqe->count = 0;
	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		if (sge->length > max_inline - wqe->count)
			return -EINVAL;
		memcpy((u8 *)(wqe + 1) + wqe->count, (void *)(uintptr_t)sge->addr, sge->length);
		wqe->count += sge->length;
	}
	return 0;
}

static int write_destination(const struct rove_qp *qp, struct rove_send_wqe *wqe,
			     const struct ib_send_wr *wr)
{
	u32 traits = rove_wr_kind(wr->opcode, qp->conn.service).traits;

	/* ib_drain_sq() posts a WRITE to a QP of any type, to see it flushed. */
	if (!traits)
		return rove_conn_state(&qp->conn) == IB_QPS_ERR ? 0 : -EINVAL;
	if ((traits & ROVE_IS_PLACEMENT) || wr->opcode == IB_WR_BIND_MW)
		return -EINVAL;

	if (qp->conn.service == ROVE_SERVICE_UD) {
		if (!ud_wr(wr)->ah)
			return -EINVAL;
		wqe->datagram.ah = to_rove_ib_ah(ud_wr(wr)->ah)->ah->id;
		wqe->datagram.qpn = ud_wr(wr)->remote_qpn;
		wqe->datagram.qkey = ud_wr(wr)->remote_qkey;
	} else if (traits & ROVE_IS_ATOMIC) {
		wqe->remote.addr = atomic_wr(wr)->remote_addr;
		wqe->remote.rkey = atomic_wr(wr)->rkey;
		wqe->remote.compare_add = atomic_wr(wr)->compare_add;
		wqe->remote.swap = atomic_wr(wr)->swap;
	} else if (wr->opcode == IB_WR_REG_MR) {
		wqe->bind.addr = reg_wr(wr)->mr->iova;
		wqe->bind.length = reg_wr(wr)->mr->length;
		wqe->bind.key = reg_wr(wr)->key;
		wqe->bind.access = reg_wr(wr)->access;
	} else if (traits & (ROVE_IS_WRITE | ROVE_IS_READ)) {
		wqe->remote.addr = rdma_wr(wr)->remote_addr;
		wqe->remote.rkey = rdma_wr(wr)->rkey;
	}
	return 0;
}

static int write_send(const struct rove_qp *qp, u32 tail, const struct ib_send_wr *wr)
{
	const struct rove_sq *sq = qp->sq;
	struct rove_send_wqe *wqe = free_slot(&sq->ring, tail);
	int err;

	if (rove_conn_state(&qp->conn) < IB_QPS_RTS || wr->send_flags >= IB_SEND_IP_CSUM)
		return -EINVAL;
	if (!wqe)
		return -ENOMEM;

	*wqe = (struct rove_send_wqe){
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.count = wr->num_sge,
		.imm_data = wr->ex.imm_data,
	};
	/* Clients leave the scatter list of these two uninitialized. */
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		err = 0;
	else if (wr->send_flags & IB_SEND_INLINE)
		err = write_inline(wqe, sq->max_inline, wr);
	else
		err = write_sges((void *)(wqe + 1), sq->max_sge, wr->sg_list, wr->num_sge);
	return err ?: write_destination(qp, wqe, wr);
}

static int write_recv(const struct rove_rq *rq, u32 tail, const struct ib_recv_wr *wr)
{
	struct rove_recv_wqe *wqe = free_slot(&rq->ring, tail);

	if (!wqe)
		return -ENOMEM;
	wqe->wr_id = wr->wr_id;
	wqe->num_sge = wr->num_sge;
	return write_sges((void *)(wqe + 1), rq->max_sge, wr->sg_list, wr->num_sge);
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	struct rove_ring *ring = &owner->qp->sq->ring;
	unsigned long flags;
	int err = 0;
	u32 tail;

	spin_lock_irqsave(&owner->post_send_lock, flags);
	tail = ring->control->tail;
	for (; wr && !(err = write_send(owner->qp, tail, wr)); wr = wr->next)
		tail++;
	rove_ring_publish(ring, tail);
	spin_unlock_irqrestore(&owner->post_send_lock, flags);
	if (!may_send_at_once())
		ring_doorbell(ring, owner->qp->conn.req_task);
	else if (rove_ring_wants_doorbell(ring))
		rove_doorbell_ring(&owner->qp->doorbell);

	if (err)
		*bad_wr = wr;
	return err;
}

static int post_to_rq(struct rove_rq *rq, spinlock_t *lock, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad_wr)
{
	unsigned long flags;
	int err = 0;
	u32 tail;

	spin_lock_irqsave(lock, flags);
	tail = rq->ring.control->tail;
	for (; wr && !(err = write_recv(rq, tail, wr)); wr = wr->next)
		tail++;
	rove_ring_publish(&rq->ring, tail);
	spin_unlock_irqrestore(lock, flags);

	if (err)
		*bad_wr = wr;
	return err;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	struct rove_rq *rq = owner->qp->rq;
	int err;

	if (rove_conn_state(&owner->qp->conn) == IB_QPS_RESET || !rq->max_sge) {
		*bad_wr = wr;
		return -EINVAL;
	}
	err = post_to_rq(rq, &owner->post_recv_lock, wr, bad_wr);
	ring_doorbell(&rq->ring, owner->qp->conn.resp_task);
	return err;
}

static int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct rove_srq *srq = to_rove_srq(ibsrq);

	return post_to_rq(&srq->rq, &srq->post_lock, wr, bad_wr);
}

/* User space cannot reach these: they are not in uverbs_cmd_mask. */
const struct ib_device_ops rove_post_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.post_srq_recv = post_srq_recv,
};
