// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/sizes.h>
#include <linux/slab.h>

#include "mem/fault.h"

/*
 * One fault brings in this much, as each fault holds up the QP, and may cost the peer an RNR wait.
 */
#define READ_AHEAD	SZ_1M

static int fault_in(const struct rove_fault *fault, const struct rove_sge *range, u32 most)
{
	struct ib_sge sge = { range->addr, min(range->length, most), range->key };

	return rove_key_prefetch(fault->port, fault->pd, &sge,
				 fault->write ? ROVE_FAULT_WRITE : ROVE_FAULT_READ);
}

static void fault_work(struct work_struct *work)
{
	struct rove_fault *fault = container_of(work, struct rove_fault, work);
	int err = fault_in(fault, &fault->range, 1);
	u32 i;

	/* Only the first byte decides whether the fault has failed. */
	if (!err)
		fault_in(fault, &fault->range, READ_AHEAD);
	for (i = 0; !err && i < fault->later_count; i++)
		if (fault->later[i].length)
			fault_in(fault, &fault->later[i], READ_AHEAD / fault->later_count);

	/* This does not mean that the address is bad, so let the next attempt fault again. */
	if (err == -ENOMEM)
		err = 0;
	/* Pairs with rove_fault_is_busy(). */
	smp_store_release(&fault->state, err ? ROVE_FAULT_FAILED : ROVE_FAULT_IDLE);
	rove_task_schedule(fault->task, false);
}

void rove_fault_init(struct rove_fault *fault, const struct rove_owner *owner,
		     struct rove_user *user, struct rove_task *task)
{
	INIT_WORK(&fault->work, fault_work);
	fault->port = owner->port;
	fault->owner = owner;
	fault->user = user;
	fault->task = task;
}

void rove_fault_stop(struct rove_fault *fault)
{
	cancel_work_sync(&fault->work);
	kfree(fault->later);
}

/*
 * The same packet also needs the @later_count SGEs at @later. If each had a fault of its own, the
 * packet would use up an RNR retry for each.
 * Return: ROVE_ERR_PAGE_FAULT; or ROVE_ERR_NO_PAGE if the last fault for this byte has failed.
 */
enum rove_reason rove_fault_raise(struct rove_fault *fault, const struct ib_pd *pd,
				  const struct rove_sge *range, const struct rove_sge *later,
				  u32 later_count, bool write)
{
	if (rove_fault_is_busy(fault))
		return ROVE_ERR_PAGE_FAULT;
	if (fault->state == ROVE_FAULT_FAILED && !fault->is_forgotten &&
	    fault->range.key == range->key && fault->range.addr == range->addr &&
	    fault->write == write) {
		fault->state = ROVE_FAULT_IDLE;
		return ROVE_ERR_NO_PAGE;
	}

	fault->state = ROVE_FAULT_BUSY;
	fault->is_forgotten = false;
	fault->pd = pd;
	fault->began_ns = ktime_get_ns();
	fault->range = *range;
	kfree(fault->later);
	fault->later = kmemdup(later, later_count * sizeof(*later), GFP_NOWAIT | __GFP_NOWARN);
	fault->later_count = fault->later ? later_count : 0;
	fault->write = write;
	rove_count(fault->port, ROVE_PAGE_FAULTS);
	queue_work(fault->user->fault_wq, &fault->work);
	return ROVE_ERR_PAGE_FAULT;
}
