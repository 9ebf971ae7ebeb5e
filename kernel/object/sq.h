/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A send queue: the shared ring, and private copies of the requests under way. */
#ifndef ROVE_OBJECT_SQ_H
#define ROVE_OBJECT_SQ_H

#include <rdma/ib_verbs.h>

#include "diag/reason.h"
#include "object/ring.h"

/* What a work request's opcode implies. */
struct rove_wr_kind {
	u32 traits;		/* its kind, and ROVE_HAS_IMM or ROVE_HAS_IETH */
	u8 operation;		/* enum rove_operation, unless it is a SEND or a WRITE */
	u8 wc_opcode;
};

/* A further trait, of LOCAL_INV, BIND_MW and REG_MR, which send nothing and take no PSN. */
#define ROVE_IS_LOCAL	BIT(31)

struct rove_wqe {
	struct rove_wr_kind kind;
	enum rove_reason error;	/* sending stops here, and it fails once it is the oldest */
	bool executed;		/* only for ROVE_IS_LOCAL */
	bool has_paged_sink;	/* its response may go to on-demand memory */
	u8 injected_status;	/* only for ROVE_ERR_INJECTED */
	u32 length;
	u32 first_psn;
	u32 end_psn;		/* one past the last */
	struct rove_send_wqe wr;
	struct rove_sge sges[];	/* or the inline data */
};

/* The requester's lock guards all that changes. */
struct rove_sq {
	struct rove_ring ring;
	u32 exact_depth;	/* to report in place of the ring's, or 0 */
	u32 max_sge;
	u32 max_inline;
	u8 service;		/* enum rove_service */

	void *wqes;
	u32 wqe_count;		/* a power of two */
	u32 wqe_size;
	u32 fetched;		/* at most wqe_count ahead of retired */
	u32 retired;
	u32 signalled_end;	/* one past the latest request that has had a completion */
};

struct rove_wr_kind rove_wr_kind(u32 opcode, u8 service);
int rove_sq_init(struct rove_sq *sq, size_t *buf_size, const struct ib_qp_cap *cap,
		 u8 service);
void rove_sq_release(struct rove_sq *sq);
void rove_sq_reset(struct rove_sq *sq);
bool rove_sq_data_is_next(const struct rove_sq *sq);
u32 rove_sq_count_reads(const struct rove_sq *sq, u32 most);
struct rove_wqe *rove_sq_fetch(struct rove_sq *sq);

static inline struct rove_wqe *rove_sq_wqe(const struct rove_sq *sq, u32 index)
{
	return sq->wqes + (index & (sq->wqe_count - 1)) * sq->wqe_size;
}

/* Return: the oldest request under way, or NULL. */
static inline struct rove_wqe *rove_sq_oldest(const struct rove_sq *sq)
{
	return sq->retired == sq->fetched ? NULL : rove_sq_wqe(sq, sq->retired);
}

static inline bool rove_sq_can_fetch(const struct rove_sq *sq)
{
	return sq->fetched - sq->retired < sq->wqe_count;
}

static inline void rove_sq_retire(struct rove_sq *sq)
{
	rove_ring_consume(&sq->ring, ++sq->retired);
}

#endif /* ROVE_OBJECT_SQ_H */
