// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A pending request's buffer may change lawfully: a READ fills the source of a fenced WRITE, or one
 * buffer is posted to many receives. This log tells such changes from the program's own stores.
 * It has kernel addresses, so it also covers two MRs, or two processes, that share pages.
 */
#include "strict/landings.h"

#define LANDINGS	4096

struct landing {
	const void *start;
	const void *end;
};

DEFINE_SPINLOCK(rove_landings_lock);
static struct landing landings[LANDINGS];
static u64 landed;	/* so many have been added */

void rove_landings_add(const void *bytes, u32 len)
{
	lockdep_assert_held(&rove_landings_lock);

	landings[landed++ % LANDINGS] = (struct landing){ bytes, bytes + len };
}

/* Return: a position in the log. All landings before it have ended. */
u64 rove_landings_now(void)
{
	u64 now;

	spin_lock_bh(&rove_landings_lock);
	now = landed;
	spin_unlock_bh(&rove_landings_lock);
	return now;
}

/* Return: false if no data has landed in these bytes @since that position. */
bool rove_landings_may_have_hit(const void *bytes, u32 len, u64 since)
{
	bool hit;

	spin_lock_bh(&rove_landings_lock);
	for (hit = landed - since > LANDINGS; !hit && since != landed; since++) {
		const struct landing *landing = &landings[since % LANDINGS];

		hit = landing->start < bytes + len && bytes < landing->end;
	}
	spin_unlock_bh(&rove_landings_lock);
	return hit;
}
