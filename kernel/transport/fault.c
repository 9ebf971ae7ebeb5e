// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/sizes.h>

#include "compat/workqueue.h"
#include "transport/fault.h"

/* Each fault holds up the QP, and may cost the peer an RNR wait. */
#define READ_AHEAD	SZ_1M

static int bring_in(const struct rove_fault *fault, const struct rove_key *key)
{
	enum rove_fault_kind kind = fault->write ? ROVE_FAULT_WRITE : ROVE_FAULT_READ;
	u64 skipped = fault->range.addr - key->iova;
	u64 ahead = min_t(u64, fault->range.length, READ_AHEAD);
	int err;

	/* The number may belong to another key by now. */
	if (!key->paging || !rove_key_covers(key, fault->range.addr, 1))
		return -EFAULT;

	err = rove_paging_fault(key->paging, key->offset + skipped, 1, kind);
	if (!err)
		rove_paging_fault(key->paging, key->offset + skipped,
				  min(ahead, key->length - skipped), kind);
	return err;
}

static void resolve(struct work_struct *work)
{
	struct rove_fault *fault = container_of(work, struct rove_fault, work);
	struct rove_key *key;
	int err = -EFAULT;

	rcu_read_lock();
	key = rove_key_get(fault->port, fault->pd, fault->range.key);
	rcu_read_unlock();
	if (key) {
		err = bring_in(fault, key);
		rove_key_put(key);
	}

	/* These two say nothing of the address, and the next attempt faults again. */
	if (err == -EBUSY || err == -ENOMEM)
		err = 0;
	/* Pairs with rove_fault_is_busy(). */
	smp_store_release(&fault->state, err ? ROVE_FAULT_FAILED : ROVE_FAULT_IDLE);
	rove_engine_kick(fault->engine);
}

void rove_fault_init(struct rove_fault *fault, struct rove_port *port, struct rove_engine *engine)
{
	INIT_WORK(&fault->work, resolve);
	fault->port = port;
	fault->engine = engine;
}

/* Return: -EAGAIN, or -EACCES if the last fault was for this same byte and failed. */
int rove_fault_raise(struct rove_fault *fault, const struct ib_pd *pd, const struct rove_sge *range,
		     bool write)
{
	if (rove_fault_is_busy(fault))
		return -EAGAIN;
	if (fault->state == ROVE_FAULT_FAILED && fault->range.key == range->key &&
	    fault->range.addr == range->addr && fault->write == write) {
		fault->state = ROVE_FAULT_IDLE;
		return -EACCES;
	}

	fault->state = ROVE_FAULT_BUSY;
	fault->pd = pd;
	fault->range = *range;
	fault->write = write;
	rove_count(fault->port, ROVE_PAGE_FAULTS);
	/* Not rove's own workers, which memory reclaim may be waiting for. */
	queue_work(system_dfl_wq, &fault->work);
	return -EAGAIN;
}
