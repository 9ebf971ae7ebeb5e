/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Measures a flow's rate, and spaces its trains to keep to one. Rates are bytes a second. */
#ifndef ROVE_CC_PACER_H
#define ROVE_CC_PACER_H

#include "cc/cc.h"

/* A host cannot afford a timer more often, so a train carries at least this much time's worth. */
#define ROVE_PACER_LEAST_NS	(20 * NSEC_PER_USEC)
#define ROVE_METER_SPAN_NS	(5 * NSEC_PER_MSEC)
/* After a longer pause the program was idle, and not waiting for the network. */
#define ROVE_METER_IDLE_NS	(100 * NSEC_PER_MSEC)
/* Fewer bytes show how much the program had to send, and not what the network can carry. */
#define ROVE_METER_MIN_BYTES	8192

/* What was sent in the span that is under way, and in the one before. */
struct rove_rate_meter {
	u64 began_ns[2];
	u32 bytes[2];
};

static inline void rove_rate_meter_add(struct rove_rate_meter *meter, u64 now_ns, u32 bytes)
{
	u64 age_ns = now_ns - meter->began_ns[0];

	if (age_ns >= ROVE_METER_IDLE_NS)
		*meter = (struct rove_rate_meter){ { now_ns, now_ns } };
	else if (age_ns >= ROVE_METER_SPAN_NS)
		*meter = (struct rove_rate_meter){ { now_ns, meter->began_ns[0] },
					      { 0, meter->bytes[0] } };
	meter->bytes[0] += bytes;
}

static inline bool rove_rate_meter_is_idle(const struct rove_rate_meter *meter, u64 now_ns)
{
	return now_ns - meter->began_ns[0] >= ROVE_METER_IDLE_NS;
}

/* Return: 0 if too little was sent to tell. */
static inline u64 rove_rate_meter_rate(const struct rove_rate_meter *meter, u64 now_ns)
{
	u64 bytes = (u64)meter->bytes[0] + meter->bytes[1];

	if (rove_rate_meter_is_idle(meter, now_ns) || bytes < ROVE_METER_MIN_BYTES)
		return 0;
	return div64_u64(bytes * NSEC_PER_SEC, now_ns - meter->began_ns[1] + 1);
}

/* Return: how many packets a paced train may carry. */
static inline u32 rove_pacer_quota(const struct rove_cc *cc, u32 mtu)
{
	u32 bytes = clamp_t(u64, rove_bytes_in(cc->rate, ROVE_PACER_LEAST_NS), cc->burst, U32_MAX);

	return max(bytes / mtu, 1U);
}

/* Return: when the next train may leave, after one of @bytes that was due at @due_ns. */
static inline u64 rove_pacer_next(u64 due_ns, u64 now_ns, u32 bytes, const struct rove_cc *cc)
{
	u32 slack_ns = max_t(u32, cc->slack_ns, ROVE_PACER_LEAST_NS);

	if (now_ns > due_ns + slack_ns)
		due_ns = now_ns - slack_ns;
	return due_ns + div64_u64((u64)bytes * NSEC_PER_SEC, cc->rate);
}

/* The receiving end of DCQCN: one CNP at once, and then at most one in each interval. */
struct rove_cnp_limiter {
	u64 next_ns;
	bool marked;	/* a packet with CE has come since the last CNP */
};

/* Return: whether to send a CNP now. If one is still owed, call again at next_ns. */
static inline bool rove_cnp_limiter_take(struct rove_cnp_limiter *np, u64 now_ns, u64 interval_ns)
{
	if (!np->marked || now_ns < np->next_ns)
		return false;
	np->marked = false;
	np->next_ns = now_ns + interval_ns;
	return true;
}

#endif /* ROVE_CC_PACER_H */
