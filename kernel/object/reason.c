// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "object/reason.h"
#include "proto/packet.h"

const struct rove_reason_info rove_reasons[ROVE_REASONS] = {
	[ROVE_OK]		   = { "ok", IB_WC_SUCCESS, ROVE_ACK },
	[ROVE_ERR_FLUSHED]	   = { "flushed", IB_WC_WR_FLUSH_ERR },

	[ROVE_ERR_PAGE_FAULT]	   = { "page_fault", .nak = ROVE_CLASS_RNR },
	[ROVE_ERR_NO_RECV_WQE]	   = { "no_recv_wqe", .nak = ROVE_CLASS_RNR },

	[ROVE_ERR_NO_KEY]	   = { "no_key", IB_WC_LOC_PROT_ERR, ROVE_NAK_ACCESS },
	[ROVE_ERR_KEY_ACCESS]	   = { "key_access", IB_WC_LOC_PROT_ERR, ROVE_NAK_ACCESS },
	[ROVE_ERR_KEY_RANGE]	   = { "key_range", IB_WC_LOC_PROT_ERR, ROVE_NAK_ACCESS },
	[ROVE_ERR_KEY_MISALIGNED]  = { "key_misaligned", IB_WC_LOC_PROT_ERR, ROVE_NAK_ACCESS },
	[ROVE_ERR_NO_PAGE]	   = { "no_page", IB_WC_LOC_PROT_ERR, ROVE_NAK_ACCESS },

	[ROVE_ERR_BAD_RING]	   = { "bad_ring" },
	[ROVE_ERR_BAD_WQE]	   = { "bad_wqe", IB_WC_LOC_QP_OP_ERR },
	[ROVE_ERR_WQE_LENGTH]	   = { "wqe_length", IB_WC_LOC_LEN_ERR },
	[ROVE_ERR_NO_AH]	   = { "no_ah", IB_WC_LOC_QP_OP_ERR },
	[ROVE_ERR_KEY_CHANGE]	   = { "key_change", IB_WC_MW_BIND_ERR },
	[ROVE_ERR_CQ_OVERRUN]	   = { "cq_overrun", .nak = ROVE_NAK_OPERATION },

	[ROVE_ERR_RETRIES]	   = { "retries", IB_WC_RETRY_EXC_ERR,
				       .counter = ROVE_RETRIES_EXCEEDED },
	[ROVE_ERR_RNR_RETRIES]	   = { "rnr_retries", IB_WC_RNR_RETRY_EXC_ERR,
				       .counter = ROVE_RNR_RETRIES_EXCEEDED },
	[ROVE_ERR_BAD_RESPONSE]	   = { "bad_response", IB_WC_BAD_RESP_ERR },
	[ROVE_ERR_NAK_INVALID]	   = { "nak_invalid", IB_WC_REM_INV_REQ_ERR,
				       .counter = ROVE_SEND_INVALID },
	[ROVE_ERR_NAK_ACCESS]	   = { "nak_access", IB_WC_REM_ACCESS_ERR,
				       .counter = ROVE_SEND_ACCESS_ERRORS },
	[ROVE_ERR_NAK_OPERATION]   = { "nak_operation", IB_WC_REM_OP_ERR },
	[ROVE_ERR_NAK_INVALID_XRC] = { "nak_invalid_xrc", IB_WC_REM_INV_RD_REQ_ERR },

	[ROVE_ERR_OPCODE_SEQUENCE] = { "opcode_sequence", .nak = ROVE_NAK_INVALID },
	[ROVE_ERR_BAD_REQUEST]	   = { "bad_request", .nak = ROVE_NAK_INVALID },
	[ROVE_ERR_QP_ACCESS]	   = { "qp_access", .nak = ROVE_NAK_INVALID },
	[ROVE_ERR_TOO_MANY_READS]  = { "too_many_reads", .nak = ROVE_NAK_INVALID },
	[ROVE_ERR_NO_XRC_SRQ]	   = { "no_xrc_srq", .nak = ROVE_NAK_INVALID_XRC },
	[ROVE_ERR_RECV_TOO_SHORT]  = { "recv_too_short", IB_WC_LOC_LEN_ERR, ROVE_NAK_INVALID },
	[ROVE_ERR_RECV_UNUSABLE]   = { "recv_unusable", .nak = ROVE_NAK_OPERATION },
	[ROVE_ERR_INVALIDATE]	   = { "invalidate", IB_WC_LOC_ACCESS_ERR, ROVE_NAK_ACCESS },
	[ROVE_ERR_IMM_ACCESS]	   = { "imm_access", IB_WC_LOC_ACCESS_ERR, ROVE_NAK_ACCESS },
};
