/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the parts of the simulator share:
 *
 *	sim.c		the two QPs, and the interface of sim.h
 *	tasks.c		runs the QPs' tasks
 *	link.c		builds trains, and delivers their frames
 *	memory.c	checks each byte that is placed, and each completion
 */
#ifndef ROVE_SIM_STATE_H
#define ROVE_SIM_STATE_H

#include "fakes.h"
#include "proto/psn.h"
#include "requester/requester.h"
#include "responder/responder.h"

#define SLOT_LEN	(SIM_MAX_PACKETS * SIM_MTU)
#define HISTORY		256	/* frames */

#define SIM_CHECK(condition) sim_check(condition, #condition)

struct sim_wr {
	enum sim_op op;
	u32 length;
	u32 atomics_before;
	u32 first_psn;
	u32 placed;		/* bytes, each counted once */
	u32 in_order;		/* a READ: the responses that are placed, up to the first gap */
	DECLARE_BITMAP(responses, SIM_MAX_PACKETS);
};

struct sim_task {
	struct rove_task *task;
	bool runnable;
	u64 wake_ns;
};

struct sim_qp {
	struct ib_qp ibqp;
	struct rove_conn conn;
	struct rove_peer peer;
	struct rove_requester *req;
	struct rove_responder *resp;
	void *rings;
};

struct sim {
	struct sim_config config;
	struct sim_result result;
	bool forged;
	struct rove_port port;
	struct sim_qp qps[2];
	struct sim_task tasks[4];
	u32 task_count;
	enum sim_side running;	/* whose task is taking a step */
	struct list_head link;	/* of frames, by due_ns */
	struct list_head unused;	/* frames; kmalloc() is slow under the sanitizers */

	/* The first frames with data, of every connection. The first old_frames can be replayed. */
	struct sim_frame *history;
	u32 recorded;
	u32 old_frames;
	u8 connection;

	/* Of the present connection. */
	u32 psns_posted;
	u32 posted;
	u32 atomics_posted;
	u64 atomic_word;
	u32 executed;		/* the responder has placed all data before this request */
	struct sim_wr wrs[];
};

extern struct sim *the_sim;

void sim_step_tasks(struct sim *sim);
void sim_transmit(struct sim *sim, const struct sim_frame *frame, u32 ticks);
void sim_deliver(struct sim *sim, struct sim_frame *first);

static inline void sim_check(bool holds, const char *what)
{
	if (!holds && !the_sim->result.error)
		the_sim->result.error = what;
}

static inline struct sim_frame *sim_first_frame(struct list_head *frames)
{
	return list_first_entry_or_null(frames, struct sim_frame, link);
}

static inline void sim_lock(struct sim_qp *qp)
{
	spin_lock(rove_requester_lock(qp->req));
	spin_lock(rove_responder_lock(qp->resp));
}

static inline void sim_unlock(struct sim_qp *qp)
{
	spin_unlock(rove_responder_lock(qp->resp));
	spin_unlock(rove_requester_lock(qp->req));
}

static inline u32 sim_psn_locked(struct sim_qp *qp, enum sim_side side)
{
	u32 psn;

	sim_lock(qp);
	psn = side == SIM_REQUESTER ? rove_requester_next_psn(qp->req) :
				      rove_responder_expected_psn(qp->resp);
	sim_unlock(qp);
	return psn;
}

#endif /* ROVE_SIM_STATE_H */
