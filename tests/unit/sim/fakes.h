/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What lies below the requester and the responder: the clock, tasks, the network,
 * registered memory and CQs. Defining a header's guard here keeps the real one out.
 * state.h says which file has the functions.
 */
#ifndef ROVE_SIM_FAKES_H
#define ROVE_SIM_FAKES_H

#define ROVE_CONN_TRACE_H
#define ROVE_MEM_ACCESS_H
#define ROVE_MEM_KINDS_H
#define ROVE_NET_EVIDENCE_H
#define ROVE_NET_INJECT_H
#define ROVE_NET_RX_H
#define ROVE_NET_TRAIN_H
#define ROVE_NET_TSQ_H
#define ROVE_OBJECT_PD_H
#define ROVE_OBJECT_PORT_H
#define ROVE_OBJECT_CQ_H
#define ROVE_OBJECT_SRQ_H
#define ROVE_STRICT_HOLD_H
#define ROVE_STRICT_LATE_H
#define ROVE_STRICT_WATCH_H

#include <linux/sizes.h>
#include <linux/ktime.h>

#include "object/counters.h"
#include "object/rq.h"
#include "object/settings.h"
#include "sched/task.h"
#include "sim.h"

extern u64 sim_now_ns;
#define ktime_get_ns()		sim_now_ns

extern u32 sim_counts[ROVE_COUNTERS];
#define rove_counters_add(set, counter, amount)	((void)(set), sim_counts[counter] += (amount))

#define trace_rove_qp_error(...)	do { } while (0)
#define trace_rove_rate(...)		do { } while (0)
#define trace_rove_resend(...)		do { } while (0)
#define trace_rove_window(...)		do { } while (0)

struct rove_owner {};

static inline enum rove_reason rove_why(const struct rove_owner *owner, enum rove_reason reason,
					const char *format, ...)
{
	return reason;
}

#define rove_rules_in_use(...)		false
#define rove_cq_overrun(...)		do { } while (0)
#define rove_cq_invite_busy_poll(...)	do { } while (0)
#define rove_cq_capacity(...)		0

enum { ROVE_INJECT_FAIL, ROVE_INJECT_FAIL_RECV, ROVE_INJECT_RNR, ROVE_INJECT_CQ_OVERRUN };

static inline bool rove_injects(const struct rove_owner *owner, int action, u32 traits, u32 *value)
{
	return false;
}

struct rove_port {
	struct rove_settings settings;
	enum ib_mtu mtu;
	u32 speed_mbps;
	atomic_t ooo_bytes;
};

struct rove_cq;
struct rove_pd_member {};

#define rove_pd_mark_busy(...)		do { } while (0)

/* The simulated QPs have no SRQ, no address handles, and no keys that can change. */
struct rove_srq {
	const struct ib_pd *pd;
	struct rove_cq *cq;
	spinlock_t lock;	/* guards rq */
	struct rove_rq rq;
};

#define rove_srq_find(...)		((struct rove_srq *)NULL)
#define rove_srq_fetch(...)		ROVE_ERR_NO_RECV_WQE
#define rove_window_key_bind(...)	false
#define rove_fast_key_register(...)	false

static inline bool rove_key_invalidate(struct rove_port *port, const struct ib_pd *pd, u32 value,
				       u32 remote_qpn)
{
	return false;
}

bool rove_cq_push(struct rove_cq *cq, struct rove_cqe *cqes, u32 count, bool solicited);

/* strict/, which is off */
#define rove_holds_create(...)		NULL
#define rove_holds_free(...)		do { } while (0)
#define rove_holds_on_doorbell(...)	do { } while (0)
#define rove_holds_keep_next(...)	false
#define rove_holds_arm_timer(...)	do { } while (0)
#define rove_holds_on_fetch(...)	do { } while (0)
#define rove_holds_on_abandon(...)	do { } while (0)
#define rove_holds_check_oldest(...)	do { } while (0)
#define rove_late_create(...)		NULL
#define rove_late_free(...)		do { } while (0)
#define rove_late_on_request(...)	do { } while (0)
#define rove_late_on_write(...)		0
#define rove_late_on_read(...)		do { } while (0)
#define rove_late_atomic(...)		ROVE_OK
#define rove_late_holds_responses(...)	false
#define rove_late_step(...)		do { } while (0)
#define rove_late_catch_up(...)		do { } while (0)
#define rove_watch_check_receive(...)	do { } while (0)

/* net/ */
#define ROVE_TRAIN_MAX_PACKETS	64

struct sim_frame {
	struct list_head link;
	u64 due_ns;
	enum sim_side to;
	bool marked;
	u8 connection;		/* how many there had been when it was sent */
	__be16 source_port;
	u32 wire_len;
	__be32 header[ROVE_MAX_HEADER_WORDS];
	u8 payload[SIM_MTU];
};

struct rove_flow {
	struct rove_path path;
	__be16 source_port;
	bool connected;
	bool never_lends;
	struct sock *sk;
};

struct rove_tsq {
	u64 full_ns;
	u32 limit;
};

enum { ROVE_NEXT_HOP_ASK, ROVE_NEXT_HOP_AWAIT };

struct rove_train {
	bool direct;
	bool charged;
	bool as_frames;
	bool begins_message;
	u8 next_hop;
	u32 packets;
	u32 max_packets;
	u32 bytes;
	u32 segment_len;
	u32 first_psn;
	u32 last_psn;
	u32 run_packets;
	bool failed;
	u32 filled;		/* of the frame's payload */
	struct sim_frame frame;	/* that is being built */
};

struct rove_gid {
	struct rove_address address;
};

struct rove_rx_run {
	const struct rove_packet *first;
	u32 most;
	u32 packets;
	bool wants_ack;
};

struct rove_rx {
	const struct rove_gid *gid;
	struct in6_addr remote;
	__be16 source_port;
	u32 wire_len;
	const u8 *payload;
	const struct sim_frame **frames;
	u32 count;
	u32 next;
	struct rove_rx_run run;
};

/* Each connection begins with the same port, as a real one does. */
#define SIM_FIRST_PORT			htons(49152)
#define rove_flow_set_port(flow, ...)	((flow)->source_port = SIM_FIRST_PORT)
#define rove_rx_source_port(rx)		((rx)->source_port)
#define rove_flow_init(...)		do { } while (0)
#define rove_flow_set_class(...)	do { } while (0)
#define rove_tsq_init(...)		do { } while (0)
#define rove_tsq_release(...)		do { } while (0)
#define rove_tsq_is_open(...)		true
#define rove_tsq_used(...)		0
#define rove_tsq_wait(...)		false
#define rove_route_reset(...)		do { } while (0)
#define rove_train_close(train, sum)	((void)(train), (void)(sum))
#define rove_train_send_or_inject(...)	true
#define rove_evidence_set(...)		do { } while (0)
#define rove_evidence_quota(...)	1
#define rove_rx_rewind(...)		do { } while (0)
#define rove_rx_end_fpu(...)		do { } while (0)
#define rove_rx_traffic_class(...)	INET_ECN_CE

static inline void rove_flow_repath(struct rove_flow *flow)
{
	flow->source_port = htons(ntohs(flow->source_port) + 1);
}

void rove_train_open(struct rove_train *train, struct rove_flow *flow,
		     struct rove_counters __percpu *counters, struct rove_class class,
		     u32 max_packets);
bool rove_train_fits(const struct rove_train *train, const struct rove_packet *pkt);
void rove_train_add(struct rove_train *train, const struct rove_packet *pkt);
void rove_train_append(struct rove_train *train, const void *data, u32 len, bool may_lend);
void rove_train_seal(struct rove_train *train);
bool rove_rx_next(struct rove_rx *rx, struct rove_packet *pkt);

static inline void rove_train_allow_run(struct rove_train *train, u32 most)
{
	if (train->frame.wire_len == train->segment_len)
		train->run_packets = min(most, train->max_packets - train->packets - 1);
}

static inline void rove_rx_allow_run(struct rove_rx *rx, const struct rove_packet *pkt, u32 most)
{
	rx->run.most = most;
	rx->run.first = pkt;
}

static inline void rove_rx_read(struct rove_rx *rx, void *dst, u32 len)
{
	memcpy(dst, rx->payload, len);
	rx->payload += len;
}

static inline void rove_rx_replay(struct rove_rx *rx, const u8 *payload, u32 len)
{
	*rx = (struct rove_rx){ .payload = payload };
}

/* mem/, in which every page is present */
#define ROVE_ACCESS_LOCAL_READ	BIT(31)
#define ROVE_ACCESS_FLUSH	BIT(8)

struct rove_fault {
	u64 began_ns;
};

struct rove_mem {
	struct rove_fault *fault;
	const struct ib_pd *pd;
	u32 qpn;
	bool saw_paged;
	bool is_repeat;
};

#define rove_fault_init(...)		do { } while (0)
#define rove_fault_forget(...)		do { } while (0)
#define rove_fault_stop(...)		do { } while (0)
#define rove_fault_is_busy(...)	false
#define rove_fault_age_ns(...)		0
#define rove_mem_touch(...)		ROVE_OK
#define rove_mem_done(...)		do { } while (0)
#define rove_mem_check_key(...)		ROVE_ERR_KEY_ACCESS

enum rove_reason rove_mem_check(struct rove_mem *mem, const struct rove_sge *sges, u32 len,
				u32 access);
enum rove_reason rove_mem_gather(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				 u32 len, u32 access, struct rove_train *train);
enum rove_reason rove_mem_scatter(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, u32 access, struct rove_rx *rx);
enum rove_reason rove_mem_store(struct rove_mem *mem, const struct rove_sge *sges, const void *data,
				u32 len);
enum rove_reason rove_mem_atomic(struct rove_mem *mem, const struct rove_packet *pkt, u64 *value);

#endif /* ROVE_SIM_FAKES_H */
