// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/congestion.h"

/* Data from the peer came with this class, and CE. Run the responder's engine afterwards. */
void rove_congestion_on_mark(struct rove_qp *qp, u8 traffic_class)
{
	const struct rove_settings *settings = &qp->port->settings;
	struct rove_responder *resp = &qp->resp;
	struct rove_class class = rove_classify(settings, traffic_class, &resp->sender.flow.path);

	if (READ_ONCE(settings->np_priorities) & BIT(class.priority)) {
		resp->notifier.marked = true;
		resp->marked_class = class;
	}
}

/* A CNP is owed. Return: whether its time has come, and it is now the whole of @train. */
bool rove_congestion_load_cnp(struct rove_qp *qp, struct rove_train *train, struct rove_turn *turn)
{
	static const u8 reserved[ROVE_CNP_RESERVED_LEN];
	const struct rove_settings *settings = &qp->port->settings;
	struct rove_responder *resp = &qp->resp;
	struct rove_packet pkt;

	if (!rove_notifier_take(&resp->notifier, ktime_get_ns(),
				(u64)READ_ONCE(settings->cnp_interval_us) * NSEC_PER_USEC)) {
		rove_turn_wake_by(turn, resp->notifier.next_ns);
		return false;
	}

	rove_packet_init(&pkt, ROVE_OPCODE_CNP, qp->dest_qpn, 0, sizeof(reserved));
	rove_train_open(train, &resp->sender.flow, rove_qp_counters(qp),
			rove_class_of_cnp(settings, resp->marked_class), 1);
	rove_train_add(train, &pkt);
	rove_train_append(train, reserved, sizeof(reserved));
	rove_train_seal(train);
	rove_train_close(train, false);
	rove_turn_charge(turn, 1, 0);
	rove_qp_count(qp, ROVE_CNPS_SENT);
	return true;
}

/*
 * A CNP does not say whether requests or READ responses were marked, so it
 * slows whichever have been sent of late. Return: whether it was obeyed.
 */
bool rove_congestion_on_cnp(struct rove_qp *qp)
{
	const struct rove_settings *settings = &qp->port->settings;
	struct rove_throttle *responses = &qp->resp.sender.throttle;
	struct rove_throttle *requests = &qp->req.sender.throttle;
	u64 now_ns = ktime_get_ns();
	bool responding = !rove_meter_is_idle(&responses->meter, now_ns);

	if (!rove_class_obeys_cnps(settings, rove_class_of(settings, &qp->req.sender.flow.path)))
		return false;

	if (responding)
		rove_throttle_cut(responses, qp, now_ns);
	if (!responding || !rove_meter_is_idle(&requests->meter, now_ns)) {
		rove_throttle_cut(requests, qp, now_ns);
		qp->req.rec.window.doubling = false;
	}
	return true;
}

/* Return: false for a QP that has no peer. */
bool rove_congestion_query(struct rove_qp *qp, struct rove_congestion_state *state)
{
	bool connected;

	rove_qp_lock_both(qp);
	connected = qp->service != ROVE_SERVICE_UD && rove_qp_receives(qp);
	*state = (struct rove_congestion_state){
		.requests = rove_throttle_query(&qp->req.sender.throttle, qp),
		.responses = rove_throttle_query(&qp->resp.sender.throttle, qp),
		.window = rove_qp_is_reliable(qp) ? qp->req.rec.window.packets : 0,
		.rtt_ns = qp->req.rec.rtt.smoothed_ns,
	};
	rove_qp_unlock_both(qp);
	return connected;
}
