// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Finds out, for the journal, why a QP has not taken a packet or a change. */
#include "qp/qp.h"

static const char *const state_names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

/* By bit of enum ib_qp_attr_mask. */
static const char *const attr_names[] = {
	"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
	"AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
	"ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
	"DEST_QPN",
};

#define TO_RTR	(IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN)

/* ib_core keeps its table to itself. Every transition needs one of these, the first that fits. */
static const int required_masks[] = {
	0,
	IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY,
	IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
	TO_RTR,
	TO_RTR | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
	IB_QP_SQ_PSN,
	IB_QP_SQ_PSN | IB_QP_TIMEOUT,
	IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC,
};

static const char *service_name(u8 opcode)
{
	switch (opcode & ROVE_SERVICE_MASK) {
	case ROVE_SERVICE_RC:
		return "RC";
	case ROVE_SERVICE_UC:
		return "UC";
	case ROVE_SERVICE_UD:
		return "UD";
	default:
		return "XRC";
	}
}

/* @qp, which is NULL if there is none, has not accepted @pkt. */
void rove_qp_explain_drop(struct rove_qp *qp, const struct rove_rx *rx,
			  const struct rove_packet *pkt)
{
	struct rove_owner owner = { .port = rx->gid->port, .qpn = pkt->dest_qpn };
	enum ib_qp_state state = qp ? rove_conn_state(&qp->conn) : IB_QPS_RESET;

	if (qp)
		owner = qp->conn.owner;
	owner.peer = &rx->remote;
	if (!qp)
		rove_why(&owner, ROVE_ERR_NO_QP,
			 "a packet from {peer} is for this QP, which does not exist");
	else if (state == IB_QPS_ERR)
		rove_why(&owner, ROVE_ERR_QP_FAILED, "a packet from {peer} has found it in ERR");
	else if (pkt->opcode != ROVE_OPCODE_CNP &&
		 (qp->conn.service != (pkt->opcode & ROVE_SERVICE_MASK) ||
		  !(qp->conn.has_responder || (pkt->traits & ROVE_IS_RESPONSE))))
		rove_why(&owner, ROVE_ERR_QP_TYPE, "a packet from {peer} is for %s, and it is %s",
			 service_name(pkt->opcode), service_name(qp->conn.service));
	else if (state < (pkt->traits & ROVE_IS_RESPONSE ? IB_QPS_RTS : IB_QPS_RTR))
		rove_why(&owner, ROVE_ERR_QP_NOT_READY,
			 "a packet from {peer} has found it still in %s", state_names[state]);
	else if (qp->conn.path.local.is_v1 != rx->gid->address.is_v1)
		rove_why(&owner, ROVE_ERR_WRONG_PEER,
			 "a packet from {peer} is RoCEv%u, and its sgid_index is of the other version",
			 2 - rx->gid->address.is_v1);
	else
		rove_why(&owner, ROVE_ERR_WRONG_PEER,
			 "a packet from {peer} to %pI6c does not match its path, from %pI6c",
			 &rx->gid->address.ip, &qp->conn.path.remote);
}

static void explain_attrs(const struct rove_conn *conn, enum ib_qp_state next,
			  enum rove_reason reason, unsigned long mask)
{
	char names[128] = "";
	int bit, len = 0;

	for_each_set_bit(bit, &mask, ARRAY_SIZE(attr_names))
		len += scnprintf(names + len, sizeof(names) - len, "%sIBV_QP_%s", len ? ", " : "",
				 attr_names[bit]);
	rove_why(&conn->owner, reason, "ibv_modify_qp() of %s from %s to %s %s %s",
		 service_name(conn->service), state_names[conn->state], state_names[next],
		 reason == ROVE_ERR_ATTR_MISSING ? "lacks" : "may not have", names);
}

/* ib_modify_qp_is_ok() has said no. Call with both locks held. */
void rove_qp_explain_modify(const struct rove_conn *conn, enum ib_qp_state next, int mask)
{
	enum ib_qp_type type = conn->ibqp->qp_type;
	int required, extra = 0;
	size_t i, bit;

	for (i = 0; i < ARRAY_SIZE(required_masks); i++) {
		required = required_masks[i];
		if (!ib_modify_qp_is_ok(conn->state, next, type, required))
			continue;
		for (bit = 0; bit < ARRAY_SIZE(attr_names); bit++)
			if (!ib_modify_qp_is_ok(conn->state, next, type, required | BIT(bit)))
				extra |= mask & BIT(bit);
		if (required & ~mask)
			explain_attrs(conn, next, ROVE_ERR_ATTR_MISSING, required & ~mask);
		if (extra)
			explain_attrs(conn, next, ROVE_ERR_ATTR_EXTRA, extra);
		return;
	}
	rove_why(&conn->owner, ROVE_ERR_TRANSITION, "ibv_modify_qp() cannot go from %s to %s",
		 state_names[conn->state], state_names[next]);
}

void rove_qp_explain_cur_state(const struct rove_conn *conn, u32 claimed)
{
	rove_why(&conn->owner, ROVE_ERR_CUR_STATE,
		 "ibv_modify_qp() has cur_qp_state %u, but it is in %s", claimed,
		 state_names[conn->state]);
}
