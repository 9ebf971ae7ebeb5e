// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/slab.h>

#include "object/limits.h"
#include "object/sq.h"
#include "proto/packet.h"

/* A reliable QP has at most so many requests in flight, as the kernel keeps a copy of each. */
#define MAX_FETCHED	2048U
/* UC and UD complete their requests a train at a time. */
#define MAX_UNRELIABLE	64U

#define KNOWN_FLAGS \
	(ROVE_SEND_FENCE | ROVE_SEND_SIGNALED | ROVE_SEND_SOLICITED | ROVE_SEND_INLINE)

/* Values of enum ibv_wc_opcode that kernels lack, or number otherwise. */
#define WC_FLUSH	8
#define WC_ATOMIC_WRITE	9

static const struct rove_wr_kind wr_kinds[] = {
	[IB_WR_SEND]		     = { ROVE_IS_SEND, 0, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM]	     = { ROVE_IS_SEND | ROVE_HAS_IMM, 0, IB_WC_SEND },
	[IB_WR_SEND_WITH_INV]	     = { ROVE_IS_SEND | ROVE_HAS_IETH, 0, IB_WC_SEND },
	[IB_WR_RDMA_WRITE]	     = { ROVE_IS_WRITE, 0, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM]  = { ROVE_IS_WRITE | ROVE_HAS_IMM, 0, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_READ]	     = { ROVE_IS_READ, ROVE_OP_READ_REQUEST, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP]   = { ROVE_IS_ATOMIC, ROVE_OP_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { ROVE_IS_ATOMIC, ROVE_OP_FETCH_ADD, IB_WC_FETCH_ADD },
	[ROVE_WR_FLUSH]		     = { ROVE_IS_PLACEMENT, ROVE_OP_FLUSH, WC_FLUSH },
	[ROVE_WR_ATOMIC_WRITE]	     = { ROVE_IS_PLACEMENT, ROVE_OP_ATOMIC_WRITE, WC_ATOMIC_WRITE },
	[IB_WR_LOCAL_INV]	     = { ROVE_IS_LOCAL, 0, IB_WC_LOCAL_INV },
	[IB_WR_BIND_MW]		     = { ROVE_IS_LOCAL, 0, IB_WC_BIND_MW },
	[IB_WR_REG_MR]		     = { ROVE_IS_LOCAL, 0, IB_WC_REG_MR },
};

/* Return: a kind without traits if such a QP cannot do @opcode. */
struct rove_wr_kind rove_wr_kind(u32 opcode, u8 service)
{
	u32 allowed = U32_MAX;

	if (service == ROVE_SERVICE_UD)
		allowed = ROVE_IS_SEND | ROVE_HAS_IMM;
	else if (service == ROVE_SERVICE_UC)
		allowed = ROVE_IS_SEND | ROVE_IS_WRITE | ROVE_HAS_IMM | ROVE_IS_LOCAL;

	if (opcode >= ARRAY_SIZE(wr_kinds) || (wr_kinds[opcode].traits & ~allowed))
		return (struct rove_wr_kind){};
	return wr_kinds[opcode];
}

/* Plans the ring, which the caller then attaches. @cap is within the limits. */
int rove_sq_init(struct rove_sq *sq, size_t *buf_size, const struct ib_qp_cap *cap,
		 u8 service)
{
	u32 data_size = max_t(u32, cap->max_send_sge * sizeof(struct rove_sge),
			      cap->max_inline_data);

	data_size = ALIGN(data_size ?: 1, ROVE_RING_ALIGN);
	rove_ring_plan(&sq->ring, buf_size, cap->max_send_wr,
		       sizeof(struct rove_send_wqe) + data_size);
	sq->max_sge = data_size / sizeof(struct rove_sge);
	sq->max_inline = data_size;
	sq->service = service;

	sq->wqe_count = min(sq->ring.layout.depth,
			    service == ROVE_SERVICE_UD || service == ROVE_SERVICE_UC ?
			    MAX_UNRELIABLE : MAX_FETCHED);
	sq->wqe_size = sizeof(struct rove_wqe) + data_size;
	sq->wqes = kvmalloc_array(sq->wqe_count, sq->wqe_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	return sq->wqes ? 0 : -ENOMEM;
}

void rove_sq_release(struct rove_sq *sq)
{
	kvfree(sq->wqes);
}

/* Forgets every request posted so far. */
void rove_sq_reset(struct rove_sq *sq)
{
	sq->signalled_end = rove_ring_tail(&sq->ring);
	sq->fetched = rove_ring_tail(&sq->ring);
	sq->retired = sq->fetched;
	rove_ring_consume(&sq->ring, sq->retired);
}

static bool flush_is_valid(const struct rove_send_flush *flush)
{
	return flush->placement && flush->placement <= ROVE_PLACEMENT_MAX &&
	       flush->selectivity <= ROVE_SELECT_WHOLE_MR && flush->length <= U32_MAX;
}

static enum rove_reason sq_copy_data(const struct rove_sq *sq, struct rove_wqe *wqe,
				     const void *data)
{
	u32 i, count = wqe->wr.count;
	u64 length = 0;

	if (wqe->kind.traits & ROVE_IS_LOCAL)
		return ROVE_OK;
	if (wqe->wr.opcode == ROVE_WR_FLUSH)
		return flush_is_valid(&wqe->wr.flush) ? ROVE_OK : ROVE_ERR_BAD_WQE;
	if (wqe->wr.opcode == ROVE_WR_ATOMIC_WRITE &&
	    (!(wqe->wr.flags & ROVE_SEND_INLINE) || count != sizeof(u64)))
		return ROVE_ERR_WQE_LENGTH;

	if (wqe->wr.flags & ROVE_SEND_INLINE) {
		/* An ATOMIC WRITE's word is not the program's inline data, and fits any slot. */
		if ((count > sq->max_inline && wqe->wr.opcode != ROVE_WR_ATOMIC_WRITE) ||
		    (wqe->kind.traits & (ROVE_IS_READ | ROVE_IS_ATOMIC)))
			return ROVE_ERR_BAD_WQE;
		memcpy(wqe->sges, data, count);
		wqe->length = count;
		return ROVE_OK;
	}

	if (count > sq->max_sge)
		return ROVE_ERR_BAD_WQE;
	memcpy(wqe->sges, data, count * sizeof(struct rove_sge));
	barrier();	/* what follows reads the copy */
	for (i = 0; i < count; i++)
		length += wqe->sges[i].length;
	if (length > ROVE_MAX_MESSAGE ||
	    ((wqe->kind.traits & ROVE_IS_ATOMIC) && length != sizeof(u64)))
		return ROVE_ERR_WQE_LENGTH;
	wqe->length = length;
	return ROVE_OK;
}

/* Is the next request a SEND or a WRITE that can be fetched now? A hint: its slot may change. */
bool rove_sq_data_is_next(const struct rove_sq *sq)
{
	const struct rove_send_wqe *slot = rove_ring_slot(&sq->ring, sq->fetched);

	return rove_sq_can_fetch(sq) && rove_ring_tail(&sq->ring) != sq->fetched &&
	       (rove_wr_kind(READ_ONCE(slot->opcode), sq->service).traits &
		(ROVE_IS_SEND | ROVE_IS_WRITE));
}

/*
 * Return: how many READs and atomics an adapter would have sent by now, up to @most; at
 * least 1. A hint too: a program that changes its posted requests harms only itself.
 */
u32 rove_sq_count_reads(const struct rove_sq *sq, u32 most)
{
	u32 posted = min3(rove_ring_tail(&sq->ring) - sq->retired, sq->ring.layout.depth, 4 * most);
	u32 i, count = 0;

	for (i = 0; i < posted && count < most; i++) {
		const struct rove_send_wqe *slot = rove_ring_slot(&sq->ring, sq->retired + i);
		u8 opcode = READ_ONCE(slot->opcode);

		if (count && (READ_ONCE(slot->flags) & ROVE_SEND_FENCE))
			break;
		count += opcode < ARRAY_SIZE(wr_kinds) &&
			 (wr_kinds[opcode].traits & ROVE_NEEDS_REPLY);
	}
	return max(count, 1U);
}

/**
 * rove_sq_fetch() - take the next request out of the ring
 * @sq: a queue for which rove_sq_can_fetch()
 *
 * Return: its private copy, whose error field tells if it is malformed; NULL if
 * there is none; or an ERR_PTR() if the producer's tail is impossible.
 */
struct rove_wqe *rove_sq_fetch(struct rove_sq *sq)
{
	const struct rove_send_wqe *slot = rove_ring_slot(&sq->ring, sq->fetched);
	struct rove_wqe *wqe = rove_sq_wqe(sq, sq->fetched);
	u32 posted = rove_ring_tail(&sq->ring) - sq->fetched;

	if (!posted)
		return NULL;
	if (unlikely(posted > sq->ring.layout.depth))
		return ERR_PTR(-EINVAL);

	wqe->wr = *slot;
	barrier();	/* what follows reads the copy */
	wqe->kind = rove_wr_kind(wqe->wr.opcode, sq->service);
	wqe->executed = false;
	wqe->length = 0;
	if (!wqe->kind.traits || (wqe->wr.flags & ~KNOWN_FLAGS))
		wqe->error = ROVE_ERR_BAD_WQE;
	else
		wqe->error = sq_copy_data(sq, wqe, slot + 1);
	sq->fetched++;
	return wqe;
}
