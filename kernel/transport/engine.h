/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Decides when and where one direction of a QP sends.
 *
 * Whoever brings work runs the engine on the spot, be it a doorbell or the
 * receive softirq. If it is running elsewhere, that CPU goes round again, so
 * trains leave in order although no lock is held while they are sent.
 */
#ifndef ROVE_TRANSPORT_ENGINE_H
#define ROVE_TRANSPORT_ENGINE_H

#include <linux/hrtimer.h>
#include <linux/minmax.h>
#include <linux/workqueue.h>

enum rove_verdict {
	ROVE_IDLE,	/* all is sent */
	ROVE_BLOCKED,	/* more is waiting for a packet, a time or a change of state */
	ROVE_MORE,	/* more can go now */
};

struct rove_turn {
	u32 cost;	/* of this step, in bytes */
	u64 now_ns;	/* when it began, if it has read the clock */
	u64 wake_ns;	/* run again by this time, if it is not 0 */
};

struct rove_engine;

/* Sends at most one train. Called under RCU with BHs off, never twice at once. */
typedef enum rove_verdict rove_engine_step(struct rove_engine *engine, struct rove_turn *turn);

struct rove_engine {
	rove_engine_step *step;
	atomic_t state;
	struct hrtimer timer;
	struct work_struct kicked_work;
	struct work_struct bulk_work;

	/* These belong to the CPU that is running it. */
	bool paused;	/* until the timer or the worker comes */
	u32 spent;	/* since it was last idle or resumed */
	u32 pauses;	/* since it was last idle */
};

void rove_engine_init(struct rove_engine *engine, rove_engine_step *step);
void rove_engine_run(struct rove_engine *engine);
void rove_engine_kick(struct rove_engine *engine);
void rove_engine_stop(struct rove_engine *engine);
int rove_engines_init(void);
void rove_engines_exit(void);

static inline void rove_turn_wake_by(struct rove_turn *turn, u64 time_ns)
{
	turn->wake_ns = min_not_zero(turn->wake_ns, time_ns);
}

/* However small a packet or a completion is, it costs as much as 1 KiB. */
static inline void rove_turn_charge(struct rove_turn *turn, u32 items, u32 bytes)
{
	turn->cost += max(bytes, items * 1024);
}

#endif /* ROVE_TRANSPORT_ENGINE_H */
