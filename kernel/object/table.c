// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/random.h>

#include "object/table.h"

/* All ones is the multicast QP number. */
#define MAX_ID	0xfffffe

static u32 table_random_id(const struct rove_table *table)
{
	return table->min_id + get_random_u32() % (MAX_ID - table->min_id + 1);
}

void rove_table_init(struct rove_table *table, u32 min_id)
{
	xa_init_flags(&table->objects, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ | XA_FLAGS_ACCOUNT);
	table->min_id = min_id;
	/* A peer may still remember the numbers from before a reload. */
	table->next_id = table_random_id(table);
}

void rove_table_release(struct rove_table *table)
{
	unsigned long id = 0;

	/* Not xa_empty(): a reservation that ran out of memory may leave empty nodes. */
	WARN_ON(xa_find(&table->objects, &id, ULONG_MAX, XA_PRESENT));
	xa_destroy(&table->objects);
}

/* Takes the first free number from *@next on, going round if need be. */
static int table_reserve(struct rove_table *table, u32 *id, u32 *next, gfp_t gfp)
{
	unsigned long flags;
	int err;

	xa_lock_irqsave(&table->objects, flags);
	err = __xa_alloc_cyclic(&table->objects, id, NULL, XA_LIMIT(table->min_id, MAX_ID), next,
				gfp);
	xa_unlock_irqrestore(&table->objects, flags);
	return err < 0 ? -ENOMEM : 0;
}

/* A number that has been out of use for as long as possible. */
int rove_table_reserve_next(struct rove_table *table, u32 *id, gfp_t gfp)
{
	return table_reserve(table, id, &table->next_id, gfp);
}

/* A number that is hard to guess. */
int rove_table_reserve_random(struct rove_table *table, u32 *id, gfp_t gfp)
{
	u32 start = table_random_id(table);

	return table_reserve(table, id, &start, gfp);
}

void rove_table_publish(struct rove_table *table, u32 id, void *object)
{
	unsigned long flags;

	/* The slot is reserved, so this allocates nothing and cannot fail. */
	xa_lock_irqsave(&table->objects, flags);
	__xa_store(&table->objects, id, object, GFP_NOWAIT);
	xa_unlock_irqrestore(&table->objects, flags);
}

void rove_table_remove(struct rove_table *table, u32 id)
{
	unsigned long flags;

	xa_lock_irqsave(&table->objects, flags);
	__xa_erase(&table->objects, id);
	xa_unlock_irqrestore(&table->objects, flags);
}
