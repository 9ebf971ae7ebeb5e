/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The limit on a requester's unacknowledged packets, READ responses included.
 *
 * Go-back-N throws away all that follows a lost packet, so loss halves the
 * window. It then grows by one packet for every few that are acknowledged.
 */
#ifndef ROVE_PROTO_WINDOW_H
#define ROVE_PROTO_WINDOW_H

#include <linux/minmax.h>
#include <linux/types.h>

/* Enough for a later packet to reveal a loss without waiting for a timeout. */
#define ROVE_WINDOW_MIN		8U
/* Well under the receive rings and backlog queues of a stock host. */
#define ROVE_WINDOW_MAX		256U
#define ROVE_WINDOW_MAX_BYTES	(512U * 1024)
#define ROVE_WINDOW_ACKS_A_STEP	8

struct rove_window {
	u32 packets;
	u32 ceiling;
	u32 acked;	/* since it last grew */
};

static inline void rove_window_init(struct rove_window *window, u32 mtu)
{
	window->ceiling = min(ROVE_WINDOW_MAX, ROVE_WINDOW_MAX_BYTES / mtu);
	window->packets = window->ceiling;
	window->acked = 0;
}

static inline void rove_window_on_ack(struct rove_window *window, u32 packets)
{
	window->acked += packets;
	window->packets = min(window->packets + window->acked / ROVE_WINDOW_ACKS_A_STEP,
			      window->ceiling);
	window->acked %= ROVE_WINDOW_ACKS_A_STEP;
}

static inline void rove_window_on_loss(struct rove_window *window)
{
	window->packets = max(window->packets / 2, ROVE_WINDOW_MIN);
	window->acked = 0;
}

/* An empty pipe takes any one request, so that a large READ cannot starve. */
static inline bool rove_window_admits(const struct rove_window *window, u32 in_flight,
				      u32 packets)
{
	return !in_flight || in_flight + packets <= window->packets;
}

#endif /* ROVE_PROTO_WINDOW_H */
