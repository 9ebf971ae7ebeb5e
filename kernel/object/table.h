/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Objects by their 24-bit number, for look-up under RCU.
 *
 * The numbers are a secret permutation of a counter. So one of them tells nothing of the
 * others, and none is used again until 16 million others have been.
 *
 * A number is first reserved, so that the object can be finished with it, and
 * only then published. Any context may change a table, given a suitable gfp.
 */
#ifndef ROVE_OBJECT_TABLE_H
#define ROVE_OBJECT_TABLE_H

#include <linux/siphash.h>
#include <linux/xarray.h>

struct rove_table {
	struct xarray objects;
	u32 min_id;
	atomic_t counter;
	siphash_key_t secret;
};

void rove_table_init(struct rove_table *table, u32 min_id);
void rove_table_release(struct rove_table *table);
int rove_table_reserve(struct rove_table *table, u32 *id, gfp_t gfp);
void rove_table_publish(struct rove_table *table, u32 id, void *object);
void rove_table_remove(struct rove_table *table, u32 id);

/* The result is good until rcu_read_unlock(). */
static inline void *rove_table_find(struct rove_table *table, u32 id)
{
	return xa_load(&table->objects, id);
}

#endif /* ROVE_OBJECT_TABLE_H */
