// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A pending request's buffer may change lawfully: a READ fills the source of a fenced WRITE, or one
 * buffer is posted to many receives. This log tells such changes from the program's own stores.
 * It has kernel addresses, so it also covers two MRs, or two processes, that share pages.
 *
 * It also has the data that rove has sent. A program such as perftest keeps a receive posted on the
 * one buffer in which it builds its requests, as the peer only ever answers. That is let pass.
 */
#include "strict/landings.h"

#define LANDINGS	4096

struct landing {
	const void *start;
	const void *end;
	bool was_sent;	/* from there, and not placed there */
};

DEFINE_SPINLOCK(rove_landings_lock);
static struct landing landings[LANDINGS];
static u64 landed;	/* so many have been added */

void rove_landings_add(const void *bytes, u32 len, bool was_sent)
{
	lockdep_assert_held(&rove_landings_lock);

	landings[landed++ % LANDINGS] = (struct landing){ bytes, bytes + len, was_sent };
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

/* Return: false if no data has landed in these bytes @since that position, @or_been_sent. */
bool rove_landings_may_have_hit(const void *bytes, u32 len, u64 since, bool or_been_sent)
{
	bool hit;

	spin_lock_bh(&rove_landings_lock);
	for (hit = landed - since > LANDINGS; !hit && since != landed; since++) {
		const struct landing *landing = &landings[since % LANDINGS];

		hit = landing->start < bytes + len && bytes < landing->end &&
		      (or_been_sent || !landing->was_sent);
	}
	spin_unlock_bh(&rove_landings_lock);
	return hit;
}
