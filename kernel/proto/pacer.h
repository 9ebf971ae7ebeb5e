/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Measures a flow's rate, and spaces its trains to keep to one. Rates are bytes a second. */
#ifndef ROVE_PROTO_PACER_H
#define ROVE_PROTO_PACER_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#define ROVE_METER_SPAN_NS	(5 * NSEC_PER_MSEC)
/* A longer pause is the program's, and not a wait for the network. */
#define ROVE_METER_IDLE_NS	(100 * NSEC_PER_MSEC)
/* So little says what the program wanted to send, and not what the network would take. */
#define ROVE_METER_MIN_BYTES	8192

/* What was sent in the span that is under way, and in the one before. */
struct rove_meter {
	u64 began_ns[2];
	u32 bytes[2];
};

static inline void rove_meter_add(struct rove_meter *meter, u64 now_ns, u32 bytes)
{
	u64 age_ns = now_ns - meter->began_ns[0];

	if (age_ns >= ROVE_METER_IDLE_NS)
		*meter = (struct rove_meter){ { now_ns, now_ns } };
	else if (age_ns >= ROVE_METER_SPAN_NS)
		*meter = (struct rove_meter){ { now_ns, meter->began_ns[0] },
					      { 0, meter->bytes[0] } };
	meter->bytes[0] += bytes;
}

static inline bool rove_meter_is_idle(const struct rove_meter *meter, u64 now_ns)
{
	return now_ns - meter->began_ns[0] >= ROVE_METER_IDLE_NS;
}

/* Return: 0 if too little was sent to tell. */
static inline u64 rove_meter_rate(const struct rove_meter *meter, u64 now_ns)
{
	u64 bytes = (u64)meter->bytes[0] + meter->bytes[1];

	if (rove_meter_is_idle(meter, now_ns) || bytes < ROVE_METER_MIN_BYTES)
		return 0;
	return div64_u64(bytes * NSEC_PER_SEC, now_ns - meter->began_ns[1] + 1);
}

/* A train carries one slice of time's worth of bytes, or else one packet. */
static inline u64 rove_pacer_burst(u64 rate, u32 slice_ns)
{
	return div_u64(rate * (slice_ns / NSEC_PER_USEC), USEC_PER_SEC);
}

/*
 * Return: when the next train may leave, after one of @bytes that was due at @due_ns.
 * A late timer costs no rate, but idleness earns no more than one slice.
 */
static inline u64 rove_pacer_next(u64 due_ns, u64 now_ns, u32 bytes, u64 rate, u32 slice_ns)
{
	if (now_ns > due_ns + slice_ns)
		due_ns = now_ns - slice_ns;
	return due_ns + div64_u64((u64)bytes * NSEC_PER_SEC, rate);
}

#endif /* ROVE_PROTO_PACER_H */
