// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/random.h>

#include "object/table.h"

/* All ones is the multicast QP number. */
#define MAX_ID		0xfffffe
#define HALF_BITS	12
#define HALF_MASK	(BIT(HALF_BITS) - 1)
#define FEISTEL_ROUNDS	8
/* A third of the numbers or more are free, so this many tries always find one in practice. */
#define MAX_TRIES	128

void rove_table_init(struct rove_table *table, u32 min_id)
{
	xa_init_flags(&table->objects, XA_FLAGS_LOCK_IRQ | XA_FLAGS_ACCOUNT);
	table->min_id = min_id;
	get_random_bytes(&table->secret, sizeof(table->secret));
}

void rove_table_release(struct rove_table *table)
{
	unsigned long id = 0;

	/* Not xa_empty(): a reservation that ran out of memory may leave empty nodes. */
	WARN_ON(xa_find(&table->objects, &id, ULONG_MAX, XA_PRESENT));
	xa_destroy(&table->objects);
}

/* A Feistel network is a permutation, whatever function its rounds use. */
static u32 table_permute(const struct rove_table *table, u32 count)
{
	u32 round, left = (count >> HALF_BITS) & HALF_MASK, right = count & HALF_MASK;

	for (round = 0; round < FEISTEL_ROUNDS; round++) {
		left ^= siphash_2u32(right, round, &table->secret) & HALF_MASK;
		swap(left, right);
	}
	return left << HALF_BITS | right;
}

int rove_table_reserve(struct rove_table *table, u32 *id, gfp_t gfp)
{
	int tries, err = -EBUSY;
	unsigned long flags;

	for (tries = 0; tries < MAX_TRIES && err == -EBUSY; tries++) {
		*id = table_permute(table, atomic_inc_return(&table->counter));
		if (*id < table->min_id || *id > MAX_ID)
			continue;
		xa_lock_irqsave(&table->objects, flags);
		err = __xa_insert(&table->objects, *id, NULL, gfp);
		xa_unlock_irqrestore(&table->objects, flags);
	}
	return err ? -ENOMEM : 0;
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
