// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/sizes.h>

#include "mem/fault.h"

/* Each fault holds up the QP, and may cost the peer an RNR wait. */
#define READ_AHEAD	SZ_1M

static int fault_in_pages(const struct rove_fault *fault, struct rove_key *key)
{
	enum rove_fault_mode mode = fault->write ? ROVE_FAULT_WRITE : ROVE_FAULT_READ;
	u64 ahead = min_t(u64, fault->range.length, READ_AHEAD);
	u64 offset = fault->range.addr - key->iova;
	int err;

	/* The number may belong to another key by now. */
	if (!key->ops->fault || !rove_key_covers(key, fault->range.addr, 1))
		return -EFAULT;

	err = key->ops->fault(key, offset, 1, mode);
	if (!err)
		key->ops->fault(key, offset, min(ahead, key->length - offset), mode);
	return err;
}

static void fault_work(struct work_struct *work)
{
	struct rove_fault *fault = container_of(work, struct rove_fault, work);
	struct rove_key *key;
	int err = -EFAULT;

	rcu_read_lock();
	key = rove_key_get(fault->port, fault->pd, fault->range.key);
	rcu_read_unlock();
	if (key) {
		err = fault_in_pages(fault, key);
		rove_key_put(key);
	}

	/* These two do not mean that the address is bad, so let the next attempt fault again. */
	if (err == -EBUSY || err == -ENOMEM)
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
}

/* Return: ROVE_ERR_PAGE_FAULT; or ROVE_ERR_NO_PAGE if the last fault for this byte has failed. */
enum rove_reason rove_fault_raise(struct rove_fault *fault, const struct ib_pd *pd,
				  const struct rove_sge *range, bool write)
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
	fault->range = *range;
	fault->write = write;
	rove_count(fault->port, ROVE_PAGE_FAULTS);
	queue_work(fault->user->fault_wq, &fault->work);
	return ROVE_ERR_PAGE_FAULT;
}
