/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Why a work request or a packet cannot be executed. The code that finds the
 * fault returns one of these, and the table in reason.c says what the program
 * and the peer are told. To add one, add it here and there.
 */
#ifndef ROVE_OBJECT_REASON_H
#define ROVE_OBJECT_REASON_H

#include <rdma/ib_verbs.h>

#include "object/counters.h"

enum rove_reason {
	ROVE_OK,
	ROVE_ERR_FLUSHED,

	/* These two pass, and the same work is tried again. */
	ROVE_ERR_PAGE_FAULT,
	ROVE_ERR_NO_RECV_WQE,

	/* A key, whether it is local or remote. */
	ROVE_ERR_NO_KEY,
	ROVE_ERR_KEY_ACCESS,
	ROVE_ERR_KEY_RANGE,
	ROVE_ERR_KEY_MISALIGNED,
	ROVE_ERR_NO_PAGE,

	/* A work request of this QP. */
	ROVE_ERR_BAD_RING,
	ROVE_ERR_BAD_WQE,
	ROVE_ERR_WQE_LENGTH,
	ROVE_ERR_NO_AH,
	ROVE_ERR_KEY_CHANGE,
	ROVE_ERR_CQ_OVERRUN,

	/* The peer's answer, or the lack of one. */
	ROVE_ERR_RETRIES,
	ROVE_ERR_RNR_RETRIES,
	ROVE_ERR_BAD_RESPONSE,
	ROVE_ERR_NAK_INVALID,
	ROVE_ERR_NAK_ACCESS,
	ROVE_ERR_NAK_OPERATION,
	ROVE_ERR_NAK_INVALID_XRC,

	/* A request from the peer. */
	ROVE_ERR_OPCODE_SEQUENCE,
	ROVE_ERR_BAD_REQUEST,
	ROVE_ERR_QP_ACCESS,
	ROVE_ERR_TOO_MANY_READS,
	ROVE_ERR_NO_XRC_SRQ,
	ROVE_ERR_RECV_TOO_SHORT,
	ROVE_ERR_RECV_UNUSABLE,
	ROVE_ERR_INVALIDATE,
	ROVE_ERR_IMM_ACCESS,

	ROVE_REASONS
};

struct rove_reason_info {
	const char *name;		/* for the rove_qp_error tracepoint */
	enum ib_wc_status status;	/* of a work request that fails for this reason */
	u8 nak;				/* the AETH syndrome for a request that does */
	enum rove_counter counter;	/* counts it besides req_cqe_error, unless it is 0 */
};

extern const struct rove_reason_info rove_reasons[ROVE_REASONS];

#endif /* ROVE_OBJECT_REASON_H */
