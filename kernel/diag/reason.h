/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Why a verb, a work request or a packet has failed. The code that finds the fault
 * records it with rove_why() and returns one of these, and the table in reason.c says
 * what the program and the peer are told.
 *
 * Programs see these numbers as vendor_err, so add new ones at the end.
 */
#ifndef ROVE_DIAG_REASON_H
#define ROVE_DIAG_REASON_H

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
	ROVE_ERR_NO_LKEY,
	ROVE_ERR_KEY_GONE,
	ROVE_ERR_KEY_STALE,
	ROVE_ERR_KEY_PD,
	ROVE_ERR_KEY_QP,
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
	ROVE_ERR_RNR_WAIT,
	ROVE_ERR_BAD_RESPONSE,
	ROVE_ERR_NAK_INVALID,
	ROVE_ERR_NAK_ACCESS,
	ROVE_ERR_NAK_OPERATION,
	ROVE_ERR_NAK_INVALID_XRC,

	/* A request from the peer. */
	ROVE_ERR_OPCODE_SEQUENCE,
	ROVE_ERR_BAD_REQUEST,
	ROVE_ERR_PATH_MTU,
	ROVE_ERR_QP_ACCESS,
	ROVE_ERR_TOO_MANY_READS,
	ROVE_ERR_NO_XRC_SRQ,
	ROVE_ERR_RECV_TOO_SHORT,
	ROVE_ERR_RECV_UNUSABLE,
	ROVE_ERR_INVALIDATE,
	ROVE_ERR_IMM_ACCESS,

	/* A packet that is dropped. */
	ROVE_ERR_MALFORMED,
	ROVE_ERR_ICRC,
	ROVE_ERR_NO_GID,
	ROVE_ERR_PKEY,
	ROVE_ERR_QKEY,
	ROVE_ERR_NO_QP,
	ROVE_ERR_QP_NOT_READY,
	ROVE_ERR_QP_FAILED,
	ROVE_ERR_QP_TYPE,
	ROVE_ERR_WRONG_PEER,
	ROVE_ERR_PSN,
	ROVE_ERR_NO_ROUTE,
	ROVE_ERR_NETDEV_MTU,
	ROVE_ERR_HOST_DROP,

	/* A verb. */
	ROVE_ERR_TRANSITION,
	ROVE_ERR_CUR_STATE,
	ROVE_ERR_ATTR_MISSING,
	ROVE_ERR_ATTR_EXTRA,
	ROVE_ERR_ATTR_RANGE,
	ROVE_ERR_GID_FAMILY,
	ROVE_ERR_NO_GRH,
	ROVE_ERR_GID_INDEX,
	ROVE_ERR_UNREACHABLE,
	ROVE_ERR_VERB,
	ROVE_ERR_POST,
	ROVE_ERR_QUEUE_FULL,

	/* What has been asked for. */
	ROVE_ERR_INJECTED,

	/* From here on, what "strict" has found. */
	ROVE_ERR_BUFFER_CHANGED,
	ROVE_ERR_TRUNCATED,
	ROVE_ERR_BUFFER_FREED,
	ROVE_ERR_STALE_MR,
	ROVE_ERR_POSTED_AT,

	/* From here on, the freedoms that it has taken. These are no failures. */
	ROVE_FREE_LONG_HOLD,
	ROVE_FREE_QP_ORDER,
	ROVE_FREE_EARLY_SOURCE,
	ROVE_FREE_LATE_READ,
	ROVE_FREE_RELAXED_WRITE,
	ROVE_FREE_SPLIT_ATOMIC,

	ROVE_REASONS
};

struct rove_reason_info {
	const char *name;		/* which scripts rely on */
	enum ib_wc_status status;	/* of a work request that fails for this reason */
	u8 nak;				/* the AETH syndrome for a request that does */
	enum rove_counter counter;	/* counts it besides req_cqe_error, unless it is 0 */
};

extern const struct rove_reason_info rove_reasons[ROVE_REASONS];

#endif /* ROVE_DIAG_REASON_H */
