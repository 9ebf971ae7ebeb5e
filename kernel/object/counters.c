// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/rcupdate.h>
#include <linux/slab.h>

#include "object/counters.h"

/* The caller must call rove_stats_release() even if this fails. */
int rove_stats_init(struct rove_stats *stats)
{
	mutex_init(&stats->lock);
	xa_init_flags(&stats->sets, XA_FLAGS_ALLOC1);
	stats->common = alloc_percpu(struct rove_counters);
	return stats->common ? 0 : -ENOMEM;
}

void rove_stats_release(struct rove_stats *stats)
{
	free_percpu(stats->common);
	xa_destroy(&stats->sets);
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

int rove_stats_add_set(struct rove_stats *stats, u32 *id)
{
	struct counter_set *set = kmalloc(sizeof(*set), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!set)
		return err;
	set->counters = alloc_percpu_gfp(struct rove_counters, GFP_KERNEL_ACCOUNT);
	if (set->counters)
		err = xa_alloc(&stats->sets, id, set, xa_limit_31b, GFP_KERNEL);
	if (err) {
		free_percpu(set->counters);
		kfree(set);
	}
	return err;
}

/* The caller keeps the set from being removed. */
struct rove_counters __percpu *rove_stats_find_set(struct rove_stats *stats, u32 id)
{
	const struct counter_set *set = xa_load(&stats->sets, id);

	return set->counters;
}

/* No QP may point to the set any more. */
void rove_stats_remove_set(struct rove_stats *stats, u32 id)
{
	enum rove_counter counter;
	struct counter_set *set;

	/* QPs count under RCU or with BHs off. */
	synchronize_rcu_expedited();
	mutex_lock(&stats->lock);
	set = xa_erase(&stats->sets, id);
	for (counter = 0; counter < ROVE_COUNTERS; counter++)
		stats->retired.value[counter] += rove_counters_read(set->counters, counter);
	mutex_unlock(&stats->lock);
	free_percpu(set->counters);
	kfree(set);
}

/* For the whole port: the common set, those that QPs are bound to, and the removed ones. */
u64 rove_stats_total(struct rove_stats *stats, enum rove_counter counter)
{
	const struct counter_set *set;
	unsigned long id;
	u64 total;

	mutex_lock(&stats->lock);
	total = rove_counters_read(stats->common, counter) + stats->retired.value[counter];
	xa_for_each(&stats->sets, id, set)
		total += rove_counters_read(set->counters, counter);
	mutex_unlock(&stats->lock);
	return total;
}
