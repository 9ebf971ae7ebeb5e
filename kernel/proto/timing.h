/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The two five-bit time codes of the RC transport. */
#ifndef ROVE_PROTO_TIMING_H
#define ROVE_PROTO_TIMING_H

#include <linux/minmax.h>
#include <linux/types.h>

#define ROVE_TIME_CODE_MAX	31
#define ROVE_RETRY_MAX		7
/* The shortest ACK timeout, 4.2 ms. A host that is merely busy would use up shorter ones. */
#define ROVE_ACK_TIMEOUT_FLOOR	10

/* Return: 0 for "never". */
static inline u64 rove_ack_timeout_ns(u8 code)
{
	return code ? 4096ULL << max_t(u8, code, ROVE_ACK_TIMEOUT_FLOOR) : 0;
}

/* In units of 10 us the codes run 1, 2, 3, 4, 6, 8, 12 ..., and 0 comes last. */
static inline u64 rove_rnr_delay_ns(u8 code)
{
	u32 step = code ?: ROVE_TIME_CODE_MAX + 1;
	u64 units = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);

	return units * 10000;
}

#endif /* ROVE_PROTO_TIMING_H */
