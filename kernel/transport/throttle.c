// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/qp.h"
#include "transport/trace.h"

/* Nothing of ours is called when a queue drains, so it is polled, ever less often. */
#define FIRST_POLL_NS		(50 * NSEC_PER_USEC)
#define LAST_POLL_NS		(2 * NSEC_PER_MSEC)
#define SLICES_A_PERIOD		4

static struct rove_dcqcn_env env_of(const struct rove_qp *qp, u64 now_ns)
{
	return (struct rove_dcqcn_env){
		.params = &qp->port->settings.rp,
		.now_ns = now_ns,
		.port_mbps = READ_ONCE(qp->port->speed_mbps),
		/* The responder borrows the requester's, and any recent value will do. */
		.base_rtt_ns = data_race(qp->req.rec.rtt.least_ns),
	};
}

static u32 slice_ns(const struct rove_throttle *throttle)
{
	return throttle->cc.period_ns / SLICES_A_PERIOD;
}

static void trace_change(const struct rove_throttle *throttle, const struct rove_qp *qp,
			 u64 old_rate)
{
	if (throttle->cc.rate != old_rate)
		trace_rove_rate(qp->qpn, throttle == &qp->resp.sender.throttle, &throttle->cc);
}

/* The host's queue is full, or has dropped a train. */
void rove_throttle_stall(struct rove_throttle *throttle, u64 now_ns)
{
	throttle->refused = true;
	if (!throttle->stalled_ns)
		throttle->stalled_ns = now_ns;
	throttle->due_ns = max(throttle->due_ns,
			       now_ns + clamp_t(u64, (now_ns - throttle->stalled_ns) / 2,
						FIRST_POLL_NS, LAST_POLL_NS));
}

static u32 packets_a_slice(struct rove_throttle *throttle, const struct rove_qp *qp,
			   const struct rove_flow *flow, u64 now_ns)
{
	const struct rove_settings *settings = &qp->port->settings;
	struct rove_dcqcn_env env = env_of(qp, now_ns);
	u64 old_rate = throttle->cc.rate;
	u64 bytes;

	if (rove_class_obeys_cnps(settings, rove_class_of(settings, &flow->path)))
		rove_dcqcn_advance(&throttle->cc, &env);
	else
		throttle->cc = (struct rove_dcqcn){};
	trace_change(throttle, qp, old_rate);

	if (!throttle->cc.rate)
		return ROVE_TRAIN_MAX_PACKETS;
	bytes = rove_pacer_burst(throttle->cc.rate, slice_ns(throttle));
	return clamp_t(u64, div_u64(bytes, qp->mtu), 1, ROVE_TRAIN_MAX_PACKETS);
}

u32 rove_throttle_admit_slowly(struct rove_throttle *throttle, const struct rove_qp *qp,
			       const struct rove_flow *flow, struct rove_turn *turn)
{
	if (turn->now_ns >= throttle->due_ns && rove_flow_queued(flow) >= ROVE_QUEUED_MAX)
		rove_throttle_stall(throttle, turn->now_ns);
	if (turn->now_ns < throttle->due_ns) {
		rove_turn_wake_by(turn, throttle->due_ns);
		return 0;
	}

	/* Try one packet first, as the queue may be too short ever to take a train. */
	if (throttle->refused) {
		throttle->refused = false;
		return 1;
	}
	throttle->stalled_ns = 0;
	return throttle->cc.rate ? packets_a_slice(throttle, qp, flow, turn->now_ns) :
				   ROVE_TRAIN_MAX_PACKETS;
}

/* The flow has a rate, and has just sent @bytes. */
void rove_throttle_pace(struct rove_throttle *throttle, const struct rove_qp *qp, u32 bytes,
			u64 now_ns)
{
	struct rove_dcqcn_env env = env_of(qp, now_ns);
	u64 rate = throttle->cc.rate;

	throttle->due_ns = rove_pacer_next(throttle->due_ns, now_ns, bytes, rate,
					   slice_ns(throttle));
	rove_dcqcn_on_sent(&throttle->cc, &env, bytes);
	trace_change(throttle, qp, rate);
}

void rove_throttle_cut(struct rove_throttle *throttle, const struct rove_qp *qp, u64 now_ns)
{
	struct rove_dcqcn_env env = env_of(qp, now_ns);
	u64 old_rate = throttle->cc.rate;

	rove_dcqcn_on_cnp(&throttle->cc, &env, rove_meter_rate(&throttle->meter, now_ns));
	trace_change(throttle, qp, old_rate);
}

/* As it would be if the flow sent now. With no limit, the rate is the port's. */
struct rove_pace rove_throttle_query(const struct rove_throttle *throttle,
				     const struct rove_qp *qp)
{
	struct rove_dcqcn_env env = env_of(qp, ktime_get_ns());
	struct rove_dcqcn cc = throttle->cc;

	if (cc.rate)
		rove_dcqcn_advance(&cc, &env);
	return (struct rove_pace){ cc.rate ?: env.port_mbps * ROVE_BYTES_A_MEGABIT, cc.alpha };
}
