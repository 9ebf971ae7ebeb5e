/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The module's real requester and responder, joined by a simulated link and clock.
 * KUnit and libFuzzer both drive it. One RC QP sends requests to another, and the
 * simulation checks that each is executed once, in order, and with the right data.
 * The QPs can be reset and connected again, and the link can then replay old packets.
 */
#ifndef ROVE_SIM_SIM_H
#define ROVE_SIM_SIM_H

#include "proto/packet.h"

#define SIM_MTU		256
#define SIM_MAX_PACKETS	256	/* of one request */
#define SIM_TICK_NS	10000	/* to send one train */
#define SIM_LINK_TICKS	5	/* to cross the link */
#define SIM_KEY		0x1234

enum sim_side { SIM_REQUESTER, SIM_RESPONDER };
enum sim_op { SIM_WRITE, SIM_SEND, SIM_READ, SIM_FETCH_ADD, SIM_OPS };

/* What the link does with one packet. */
struct sim_fate {
	u8 copies;		/* 0 loses it */
	u8 late_ticks[2];	/* of each copy */
	bool marked;		/* with CE */
};

struct sim_config {
	u32 first_psn;
	u32 max_wrs;		/* that will ever be posted */
	bool trains;		/* if not, each packet is sent alone */
	bool peer_queues_ooo;	/* if not, the responder drops what comes after a loss */
	struct sim_fate (*fate)(void *arg);
	void *arg;
};

struct sim_result {
	const char *error;	/* the first check that failed, or NULL */
	u32 completed;		/* with success */
	u32 failed;
	bool out_of_retries;
	u32 requests_sent;	/* packets */
	u32 timeouts;
	u32 cnps;
	u32 sent_in_runs;	/* packets */
	u32 placed_in_runs;
	u32 replayed;		/* packets that were delivered */
};

struct sim;

/* There can be only one at a time. */
struct sim *sim_create(const struct sim_config *config);
struct sim_result sim_destroy(struct sim *sim);

/* Posts a request of so many packets, the last of them @short_by bytes short. */
void sim_post(struct sim *sim, enum sim_op op, u32 packets, u8 short_by);
/*
 * Resets both QPs and connects them again, with the same PSNs and with other data. Of the
 * results, the counts of completions start afresh.
 */
void sim_reconnect(struct sim *sim);
/*
 * Puts a packet of an earlier connection on the link, which @choice picks. It is delivered
 * only if it is then ahead of its turn, since otherwise it would deceive an adapter too.
 */
void sim_replay(struct sim *sim, u32 choice);
/* Puts a forged packet on the link. The data is not checked from then on, but the keys are. */
void sim_inject(struct sim *sim, enum sim_side to, const struct rove_packet *pkt);
/* The PSN that this side sends or expects next. */
u32 sim_psn(struct sim *sim, enum sim_side side);
/* Runs the next tick in which something happens. Return: false if nothing ever will. */
bool sim_step(struct sim *sim);

#endif /* ROVE_SIM_SIM_H */
