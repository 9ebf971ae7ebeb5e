// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "conn/sender.h"
#include "conn/trace.h"
#include "net/evidence.h"

/* A queue that drops may be full of others' packets, so it is polled, ever less often. */
#define FIRST_POLL_NS	(50 * NSEC_PER_USEC)
#define LAST_POLL_NS	(2 * NSEC_PER_MSEC)
/* A queue that takes nothing for so long, and has nothing of this QP's, is a filter. */
#define GIVE_UP_NS	(100 * NSEC_PER_MSEC)
/* Ethernet, IPv4 and UDP, which a rate includes. */
#define FRAMING_LEN	46
/* DCQCN's floor is divided among a peer's QPs, but into no more parts than this. */
#define MAX_FLOWS	64U

/* @sender is all zeros. */
void rove_sender_init(struct rove_sender *sender, const struct rove_conn *conn,
		      struct rove_task *task, bool of_responder)
{
	sender->conn = conn;
	rove_flow_init(&sender->flow, conn->sk, &conn->owner,
		       conn->send_cq ? conn->send_cq->comp_vector : 0, of_responder);
	rove_tsq_init(&sender->tsq, conn->sk, task, rove_conn_is_reliable(conn));
	sender->of_responder = of_responder;
}

/* The QP has been given a path, so what was learnt of an earlier one is forgotten. */
void rove_sender_connect(struct rove_sender *sender)
{
	const struct rove_conn *conn = sender->conn;

	sender->flow.path = conn->path;
	sender->flow.connected = true;
	rove_flow_set_port(&sender->flow, conn->qpn, conn->dest_qpn);
	rove_route_reset(&sender->flow.route);
	rove_cc_start(&sender->cc, &rove_dcqcn_ops);
	sender->meter = (struct rove_rate_meter){};
	sender->gso = (struct rove_gso_probe){};
	sender->evidence = 0;
	sender->next_ns = 0;
	sender->stalled_ns = 0;
	sender->stalled_again = false;
}

void rove_sender_release(struct rove_sender *sender)
{
	rove_tsq_release(&sender->tsq);
	rove_route_reset(&sender->flow.route);
}

/*
 * READ responses keep a higher floor, by default a packet in 33 ms. Their requester
 * cannot know that they are being held back, and would use up its retries.
 */
static struct rove_cc_env sender_cc_env(const struct rove_sender *sender, u64 now_ns)
{
	const struct rove_conn *conn = sender->conn;

	return (struct rove_cc_env){
		.settings = &conn->port->settings.cc,
		.now_ns = now_ns,
		.mtu = conn->mtu,
		.port_mbps = READ_ONCE(conn->port->speed_mbps),
		.min_rtt_ns = READ_ONCE(conn->min_rtt_ns),
		.flows = min(READ_ONCE(conn->peer->qps),
			     sender->of_responder ? 4096 / conn->mtu : MAX_FLOWS),
	};
}

static void sender_trace_rate(const struct rove_sender *sender, u64 old_rate)
{
	if (sender->cc.rate != old_rate)
		trace_rove_rate(sender->conn->qpn, sender->of_responder,
				rove_dcqcn_state(&sender->cc));
}

/* For a paced sender: so many @bytes have left, or none as yet. */
static void sender_update_rate(struct rove_sender *sender, u32 bytes, u64 now_ns)
{
	struct rove_cc_env env = sender_cc_env(sender, now_ns);
	struct rove_cc *cc = &sender->cc;
	u64 old_rate = cc->rate;

	if (rove_conn_obeys_cnps(sender->conn))
		cc->ops->on_send(cc, &env, bytes);
	else
		rove_cc_start(cc, cc->ops);
	sender_trace_rate(sender, old_rate);
}

/* Return: whether the last quota was 0 or has been used up. The task is then going to be woken. */
bool rove_sender_must_wait(const struct rove_sender *sender, struct rove_step *step)
{
	if (sender->tsq.full_ns)
		return true;
	if (step->now_ns >= sender->next_ns)
		return false;
	rove_step_wake_by(step, sender->next_ns);
	return true;
}

u32 rove_sender_quota_slow(struct rove_sender *sender, struct rove_step *step)
{
	if (rove_tsq_wait(&sender->tsq, step)) {
		rove_conn_count(sender->conn, ROVE_TX_WAITS);
		return 0;
	}
	if (rove_sender_must_wait(sender, step))
		return 0;

	/* Try one packet first, as the queue may be too short ever to take a train. */
	if (sender->stalled_again) {
		sender->stalled_again = false;
		return 1;
	}
	sender->stalled_ns = 0;
	if (sender->cc.rate)
		sender_update_rate(sender, 0, step->now_ns);
	return sender->cc.rate ? rove_pacer_quota(&sender->cc, sender->conn->mtu) :
				 ROVE_MAX_IN_FLIGHT;
}

static enum rove_segmentation sender_segmentation(const struct rove_sender *sender)
{
	return READ_ONCE(sender->conn->port->settings.segmentation);
}

/* A rule for a fault acts on one packet at a time, and RoCEv1 has no trains. */
static bool sender_sends_singly(const struct rove_sender *sender)
{
	return unlikely(sender->flow.path.local.is_v1) ||
	       rove_rules_in_use(&sender->conn->port->rules);
}

/* For UC and UD, whose flow has its path. Return: how many packets a train may have. */
u32 rove_sender_unreliable_quota(const struct rove_sender *sender, u32 packet_len)
{
	enum rove_segmentation setting = sender_segmentation(sender);

	if (setting == ROVE_SEGMENTATION_OFF || sender_sends_singly(sender))
		return 1;
	return rove_evidence_quota(&sender->flow.path, setting == ROVE_SEGMENTATION_ON,
				   sender->tsq.limit / (packet_len + FRAMING_LEN));
}

static bool sender_may_use_gso(struct rove_sender *sender, enum rove_xmit_kind kind, u64 now_ns)
{
	enum rove_segmentation setting = sender_segmentation(sender);

	if (setting != ROVE_SEGMENTATION_AUTO)
		return setting == ROVE_SEGMENTATION_ON;
	if (unlikely(now_ns < READ_ONCE(sender->conn->peer->no_trains_until_ns)) &&
	    sender->gso.proven < ROVE_GSO_NIC_SIZE)
		return false;
	return kind != ROVE_XMIT_NO_RETRY && rove_gso_allowed(&sender->gso, now_ns);
}

/* Opens @train for a connected QP. The caller keeps it within the quota, unless it is an ACK. */
void rove_sender_open(struct rove_sender *sender, struct rove_train *train,
		      enum rove_xmit_kind kind, u64 now_ns)
{
	const struct rove_conn *conn = sender->conn;
	struct rove_class class;
	bool as_frames = false;
	u32 packets = 1;

	if (kind == ROVE_XMIT_UNRELIABLE) {
		packets = rove_sender_unreliable_quota(sender, conn->mtu);
	} else if (kind != ROVE_XMIT_ACK && !sender->after_loss && !sender_sends_singly(sender)) {
		packets = ROVE_TRAIN_MAX_PACKETS;
		as_frames = !sender_may_use_gso(sender, kind, now_ns);
	}
	if (unlikely(conn->path.local.is_v1))
		class = rove_class_of(&conn->port->settings, &conn->path);
	else
		class = rove_class_of_connection(&conn->port->settings, &conn->path);
	rove_flow_set_class(&sender->flow, class.traffic_class);
	rove_train_open(train, &sender->flow, rove_conn_counters(conn), class, packets);
	train->charged = kind != ROVE_XMIT_ACK;
	train->as_frames = as_frames;
	if (kind == ROVE_XMIT_UNRELIABLE)
		train->next_hop = ROVE_NEXT_HOP_AWAIT;
	else if (unlikely(sender->after_loss))
		train->next_hop = ROVE_NEXT_HOP_ASK;
}

static noinline void sender_pace(struct rove_sender *sender, u32 bytes, u64 now_ns)
{
	sender->next_ns = rove_pacer_next(sender->next_ns, now_ns, bytes, &sender->cc);
	sender_update_rate(sender, bytes, now_ns);
}

static void sender_watch_train(struct rove_sender *sender, const struct rove_train *train,
			       u64 now_ns)
{
	rove_gso_probe_on_train(&sender->gso, train->first_psn, train->last_psn, train->packets,
				train->segment_len);
	if ((now_ns < sender->evidence_ns && sender->gso.proven <= sender->evidence) ||
	    !sender->gso.proven || !rove_conn_is_reliable(sender->conn))
		return;
	sender->evidence = sender->gso.proven;
	sender->evidence_ns = now_ns + NSEC_PER_SEC;
	rove_evidence_set(&sender->flow.path, sender->evidence);
}

void rove_sender_close(struct rove_sender *sender, struct rove_train *train, struct rove_step *step)
{
	u32 bytes = train->bytes + train->packets * FRAMING_LEN;

	if (train->packets > 1 && !train->as_frames)
		sender_watch_train(sender, train, step->now_ns);
	rove_train_close(train, rove_sender_needs_checksum(sender));
	rove_step_charge(step, train->packets, train->bytes);
	if (!train->packets)
		return;
	sender->after_loss = false;
	if (!train->charged)
		return;

	rove_rate_meter_add(&sender->meter, step->now_ns, bytes);
	if (unlikely(sender->cc.rate))
		sender_pace(sender, bytes, step->now_ns);
}

/*
 * A full queue of this host has dropped the latest train. The next waits for half as long
 * as that has been going on, within limits. Return: whether waiting is likely to help.
 */
bool rove_sender_on_local_drop(struct rove_sender *sender)
{
	u64 now_ns = ktime_get_ns();

	if (!sender->stalled_ns || now_ns > sender->next_ns + GIVE_UP_NS)
		sender->stalled_ns = now_ns;
	sender->stalled_again = true;
	sender->next_ns = max(sender->next_ns,
			      now_ns + clamp_t(u64, (now_ns - sender->stalled_ns) / 2,
					       FIRST_POLL_NS, LAST_POLL_NS));
	rove_gso_probe_cancel(&sender->gso);
	return now_ns - sender->stalled_ns < GIVE_UP_NS || rove_tsq_used(&sender->tsq);
}

static void sender_on_fallback(struct rove_sender *sender)
{
	u64 *until_ns = &sender->conn->peer->no_trains_until_ns;

	/* Of two QPs that race here, either pause will do. */
	WRITE_ONCE(*until_ns, max(READ_ONCE(*until_ns), sender->gso.retry_ns));
	rove_conn_count(sender->conn, ROVE_TRAIN_FALLBACKS);
	rove_evidence_set(&sender->flow.path, 0);
}

/* The peer lacks the packet at @psn. */
void rove_sender_on_loss(struct rove_sender *sender, u32 psn)
{
	sender->after_loss = true;
	if (sender_segmentation(sender) == ROVE_SEGMENTATION_AUTO &&
	    rove_gso_probe_on_loss(&sender->gso, psn, ktime_get_ns()))
		sender_on_fallback(sender);
}

/* The packet at @psn has had no answer for a while. */
void rove_sender_on_silence(struct rove_sender *sender, u32 psn)
{
	sender->after_loss = true;
	if (sender_segmentation(sender) == ROVE_SEGMENTATION_AUTO &&
	    rove_gso_probe_on_silence(&sender->gso, psn, ktime_get_ns()))
		sender_on_fallback(sender);
}

/* Nothing of this direction's seems to be arriving. */
void rove_sender_repath(struct rove_sender *sender)
{
	if (!READ_ONCE(sender->conn->port->settings.repath))
		return;
	rove_flow_repath(&sender->flow);
	rove_conn_count(sender->conn, ROVE_REPATHS);
}

void rove_sender_on_cnp(struct rove_sender *sender, u64 now_ns)
{
	struct rove_cc_env env = sender_cc_env(sender, now_ns);
	u64 old_rate = sender->cc.rate;

	env.sent_rate = rove_rate_meter_rate(&sender->meter, now_ns);
	sender->cc.ops->on_mark(&sender->cc, &env);
	sender_trace_rate(sender, old_rate);
}

/* Gives the rate that a train would get now, which without a limit is the port's speed. */
void rove_sender_query(const struct rove_sender *sender, struct rove_dcqcn *info)
{
	struct rove_cc_env env = sender_cc_env(sender, ktime_get_ns());
	struct rove_cc cc = sender->cc;

	if (cc.rate)
		cc.ops->on_send(&cc, &env, 0);
	*info = *rove_dcqcn_state(&cc);
	if (!info->rate)
		info->rate = env.port_mbps * ROVE_BYTES_PER_MBIT;
}
