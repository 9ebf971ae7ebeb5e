/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Doorbell coalescing. A program that posts request after request, each alone,
 * would pay for a system call, a trip down the stack and an ACK every time. So
 * a doorbell that closely follows another may be deferred for some microseconds,
 * and all that is posted meanwhile leaves in one train.
 */
#ifndef ROVE_SCHED_DOORBELL_H
#define ROVE_SCHED_DOORBELL_H

#include <linux/types.h>

struct rove_doorbell;

struct rove_doorbell_ops {
	/* Sends what has been posted. */
	void (*ring)(struct rove_doorbell *db);
	/*
	 * Called with BHs off. Takes a reference, and tells the program to ring
	 * no more until ring() has run. Return: false if that cannot be done now.
	 */
	bool (*defer)(struct rove_doorbell *db);
	/* Drops that reference. */
	void (*put)(struct rove_doorbell *db);
	/* Return: a free-running count of the requests that have been posted. */
	u32 (*posted)(struct rove_doorbell *db);
};

/* Part of a QP. */
struct rove_doorbell {
	const struct rove_doorbell_ops *ops;
};

void rove_doorbell_ring(struct rove_doorbell *db);
void rove_doorbells_init(void);
void rove_doorbells_exit(void);

#endif /* ROVE_SCHED_DOORBELL_H */
