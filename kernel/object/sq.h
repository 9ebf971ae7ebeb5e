/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A send queue: the shared ring, and private copies of the requests under way. */
#ifndef ROVE_OBJECT_SQ_H
#define ROVE_OBJECT_SQ_H

#include <rdma/ib_verbs.h>

#include "object/ring.h"

/* What a work request's opcode implies. */
struct rove_wr_kind {
	u16 traits;		/* ROVE_IS_SEND, _WRITE, _READ or _ATOMIC, and ROVE_HAS_IMM */
	u8 operation;		/* enum rove_operation, of the first of several packets */
	u8 wc_opcode;
};

struct rove_wqe {
	struct rove_wr_kind kind;
	/* Anything but success stops the queue here, to fail in turn. */
	enum ib_wc_status status;
	u32 length;
	u32 first_psn;
	u32 end_psn;		/* one past the last */
	struct rove_send_wqe wr;
	struct rove_sge sges[];	/* or the inline data */
};

/* The requester's lock guards all that changes. */
struct rove_sq {
	struct rove_ring ring;
	u32 max_sge;
	u32 max_inline;
	bool datagram;

	void *wqes;
	u32 wqe_count;		/* a power of two */
	u32 wqe_size;
	u32 fetched;		/* at most wqe_count ahead of retired */
	u32 retired;		/* kernel producers read it without the lock */
};

struct rove_wr_kind rove_wr_kind(u32 opcode, bool datagram);
int rove_sq_init(struct rove_sq *sq, size_t *region_size, const struct ib_qp_cap *cap,
		 bool datagram);
void rove_sq_release(struct rove_sq *sq);
void rove_sq_reset(struct rove_sq *sq);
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
	/* Pairs with a kernel producer's acquire: the slot has been copied. */
	smp_store_release(&sq->retired, sq->retired + 1);
}

#endif /* ROVE_OBJECT_SQ_H */
