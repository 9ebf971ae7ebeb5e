/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Packet sequence numbers.
 *
 * The wire carries 24 bits. rove counts in 32, so that even a message of 2^23
 * packets is an ordinary range, and widens each PSN that arrives.
 */
#ifndef ROVE_PROTO_PSN_H
#define ROVE_PROTO_PSN_H

#include <linux/minmax.h>
#include <linux/types.h>

#define ROVE_PSN_MASK	0xffffffU
#define ROVE_PSN_HALF	0x800000U

/* The most that rove has in flight on one QP, and so the most that it keeps after a hole. */
#define ROVE_MAX_IN_FLIGHT		8192U
#define ROVE_MAX_BYTES_IN_FLIGHT	(16U << 20)

/* Up to 2^23 ahead of @near counts as the future, and the rest as the past. */
static inline u32 rove_psn_widen(u32 wire_psn, u32 near)
{
	u32 ahead = (wire_psn - near) & ROVE_PSN_MASK;

	return near + (ahead > ROVE_PSN_HALF ? ahead | ~ROVE_PSN_MASK : ahead);
}

static inline bool rove_psn_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* Unlike an order, this stays right for a @psn that was left behind long ago. */
static inline bool rove_psn_within(u32 psn, u32 first, u32 end)
{
	return psn - first < end - first;
}

/* The PSNs that a message of up to 2^31 bytes takes. An empty one takes one. */
static inline u32 rove_psn_count(u32 length, u32 mtu)
{
	return length ? (length - 1) / mtu + 1 : 1;
}

static inline u32 rove_max_in_flight(u32 mtu)
{
	return min(ROVE_MAX_IN_FLIGHT, ROVE_MAX_BYTES_IN_FLIGHT / mtu);
}

#endif /* ROVE_PROTO_PSN_H */
