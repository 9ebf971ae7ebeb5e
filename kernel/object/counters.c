// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/rcupdate.h>
#include <linux/slab.h>

#include "object/counters.h"

/* rove_ledger_release() is due even if this fails. */
int rove_ledger_init(struct rove_ledger *ledger)
{
	mutex_init(&ledger->lock);
	xa_init_flags(&ledger->sets, XA_FLAGS_ALLOC1);
	ledger->common = alloc_percpu(struct rove_counters);
	return ledger->common ? 0 : -ENOMEM;
}

void rove_ledger_release(struct rove_ledger *ledger)
{
	free_percpu(ledger->common);
	xa_destroy(&ledger->sets);
}

u64 rove_counters_read(const struct rove_counters __percpu *counters, enum rove_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(counters, cpu)->value[counter]);
	return sum;
}

/* An xarray cannot hold a per-CPU pointer as it is. */
struct counter_set {
	struct rove_counters __percpu *counters;
};

int rove_ledger_add_set(struct rove_ledger *ledger, u32 *id)
{
	struct counter_set *set = kmalloc(sizeof(*set), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!set)
		return err;
	set->counters = alloc_percpu_gfp(struct rove_counters, GFP_KERNEL_ACCOUNT);
	if (set->counters)
		err = xa_alloc(&ledger->sets, id, set, xa_limit_31b, GFP_KERNEL);
	if (err) {
		free_percpu(set->counters);
		kfree(set);
	}
	return err;
}

/* The caller keeps the set from being removed. */
struct rove_counters __percpu *rove_ledger_set(struct rove_ledger *ledger, u32 id)
{
	const struct counter_set *set = xa_load(&ledger->sets, id);

	return set->counters;
}

/* No QP may point to it any more. */
void rove_ledger_remove_set(struct rove_ledger *ledger, u32 id)
{
	enum rove_counter counter;
	struct counter_set *set;

	/* QPs count under RCU or with BHs off. */
	synchronize_rcu_expedited();
	mutex_lock(&ledger->lock);
	set = xa_erase(&ledger->sets, id);
	for (counter = 0; counter < ROVE_COUNTERS; counter++)
		ledger->retired.value[counter] += rove_counters_read(set->counters, counter);
	mutex_unlock(&ledger->lock);
	free_percpu(set->counters);
	kfree(set);
}

/* Of the whole port: the common set, the others, and those that have gone. */
u64 rove_ledger_total(struct rove_ledger *ledger, enum rove_counter counter)
{
	const struct counter_set *set;
	unsigned long id;
	u64 total;

	mutex_lock(&ledger->lock);
	total = rove_counters_read(ledger->common, counter) + ledger->retired.value[counter];
	xa_for_each(&ledger->sets, id, set)
		total += rove_counters_read(set->counters, counter);
	mutex_unlock(&ledger->lock);
	return total;
}
