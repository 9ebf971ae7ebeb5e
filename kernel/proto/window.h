/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The limit on a requester's unacknowledged packets, READ responses included.
 *
 * It starts small, so that many flows can start at once, and doubles in each
 * round trip until the first sign of trouble. Then it grows by a sixteenth.
 */
#ifndef ROVE_PROTO_WINDOW_H
#define ROVE_PROTO_WINDOW_H

#include <linux/minmax.h>
#include <linux/types.h>

#define ROVE_WINDOW_FIRST	10U
/* Enough for a later packet to reveal a loss without waiting for a timeout. */
#define ROVE_WINDOW_MIN		8U
/* Well under the receive rings and backlog queues of a stock host. */
#define ROVE_WINDOW_MAX		256U
#define ROVE_WINDOW_MAX_BYTES	(512U * 1024)
#define ROVE_WINDOW_ACKS_A_STEP	16
/* So few packets in a queue are no reason for it to drop one. */
#define ROVE_WINDOW_SLACK	16U

struct rove_window {
	u32 packets;
	u32 ceiling;
	u32 acked;	/* since it last grew */
	bool doubling;
};

static inline u32 rove_window_ceiling(u32 mtu)
{
	return min(ROVE_WINDOW_MAX, ROVE_WINDOW_MAX_BYTES / mtu);
}

static inline void rove_window_init(struct rove_window *window, u32 mtu)
{
	*window = (struct rove_window){
		.packets = ROVE_WINDOW_FIRST,
		.ceiling = rove_window_ceiling(mtu),
		.doubling = true,
	};
}

static inline void rove_window_on_ack(struct rove_window *window, u32 packets)
{
	if (window->packets == window->ceiling)
		return;
	if (!window->doubling) {
		window->acked += packets;
		packets = window->acked / ROVE_WINDOW_ACKS_A_STEP;
		window->acked %= ROVE_WINDOW_ACKS_A_STEP;
	}
	window->packets = min(window->packets + packets, window->ceiling);
}

/*
 * For a loss that costs only the packet. It may be chance, so this gives up no
 * more than what queues, beyond the @in_pipe packets that fill the path. It
 * keeps twice those, since the window stands still while a hole is repaired.
 */
static inline void rove_window_trim(struct rove_window *window, u32 in_pipe)
{
	u32 needed = min(2 * in_pipe + ROVE_WINDOW_SLACK, window->packets);

	window->packets = max(window->packets - window->packets / 4, needed);
	window->doubling = false;
}

/* For a burst of losses, or one that costs all that was sent after it. */
static inline void rove_window_halve(struct rove_window *window)
{
	window->packets = max(window->packets / 2, ROVE_WINDOW_MIN);
	window->doubling = false;
}

#endif /* ROVE_PROTO_WINDOW_H */
