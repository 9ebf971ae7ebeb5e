// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * From its post to its completion, a buffer is the adapter's. So the doorbell takes a checksum of
 * each request's buffer, and that is taken again at the last moment before rove is done with the
 * old contents:
 *
 *	the source of a SEND or a WRITE		as the request completes
 *	the destination of a READ or an atomic	before the first response is placed
 *	a receive				before its message is placed
 *
 * A difference is the program's doing, unless rove itself has placed data there meanwhile. A
 * request that is flushed never touches its buffer again, and is not checked. Nor are receives
 * that are posted in a row with one buffer, since such a program does not care what that holds.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "mem/access.h"
#include "strict/landings.h"
#include "strict/shadow.h"
#include "strict/watch.h"

/* Of each request, as the second sum is taken with BHs off. */
#define MAX_SUMMED	SZ_1M
/*
 * The end of a large receive is not watched. A program may claim more room than its messages ever
 * take: UCX's receives reach into the header of the next buffer in its pool, which it writes to.
 */
#define LARGE_RECEIVE	SZ_1K
#define RECEIVE_SLACK	256

struct rove_watch *rove_watch_create(struct rove_port *port, const struct ib_pd *pd,
				     struct rove_ring *ring, u32 max_sge)
{
	struct rove_watch *watch = kvzalloc(struct_size(watch, marks, ring->layout.depth),
					    GFP_KERNEL_ACCOUNT);

	if (!watch)
		return NULL;
	watch->port = port;
	watch->pd = pd;
	watch->ring = ring;
	watch->max_sge = max_sge;
	watch->depth = ring->layout.depth;
	mutex_init(&watch->post_lock);
	spin_lock_init(&watch->lock);
	return watch;
}

/* Return: the MR that @sge is in, to rove_key_put(); or NULL, unless that is a strict one. */
static struct rove_key *watch_get_key(const struct rove_watch *watch, const struct rove_sge *sge)
{
	struct rove_key *key;

	rcu_read_lock();
	key = sge->length ? rove_key_get(watch->port, watch->pd, sge->key) : NULL;
	rcu_read_unlock();
	if (key && (!key->immutable || !key->is_strict || rove_key_check(key, sge, 0, 0))) {
		rove_key_put(key);
		return NULL;
	}
	return key;
}

/*
 * Adds @sge, which is in @key, to @mark's sum. Return: whether rove may have placed data there
 * since @mark's position in the log, if @minds_landings.
 */
static bool watch_sum(const struct rove_watch *watch, struct rove_mark *mark, struct rove_key *key,
		      const struct rove_sge *sge, bool minds_landings)
{
	u32 slack = watch->has_receives && sge->length >= LARGE_RECEIVE ? RECEIVE_SLACK : 0;
	u32 done, piece, len = min_t(u32, sge->length - slack, MAX_SUMMED - mark->bytes);
	struct rove_crc32 crc = { .value = mark->sum };
	bool landed = false;

	for (done = 0; done < len && !landed; done += piece) {
		const void *bytes;

		piece = len - done;
		bytes = rove_key_map(key, sge->addr - key->iova + done, &piece, false);
		if (minds_landings)
			landed = rove_landings_may_have_hit(bytes, piece, mark->landings,
							    watch->has_receives);
		else
			rove_crc32_update(&crc, bytes, piece);
	}
	rove_crc32_end_fpu(&crc);
	mark->sum = crc.value;
	mark->bytes += len;
	return landed;
}

/* Has the provider say where the request was posted. */
static void watch_blame(struct rove_watch *watch, u32 index)
{
	WRITE_ONCE(watch->ring->control->blamed, index + 1);
}

/* Return: the slot of the oldest pending request that has no mark, or NULL. */
const void *rove_watch_next(struct rove_watch *watch)
{
	u32 tail = rove_ring_tail(watch->ring);
	u32 pending = min(tail - rove_ring_head(watch->ring), watch->ring->layout.depth);

	lockdep_assert_held(&watch->post_lock);

	if (tail - watch->posted > pending)
		watch->posted = tail - pending;
	return watch->posted == tail ? NULL : rove_ring_slot(watch->ring, watch->posted);
}

/*
 * Marks that request, whose @sges are in its slot, where the program may be changing them.
 * Return: how many of its bytes are watched.
 */
u32 rove_watch_mark(struct rove_watch *watch, const struct rove_sge *sges, u32 count, u32 qpn)
{
	struct rove_mark mark = { watch->posted++, true, .landings = rove_landings_now() };
	u32 i;

	for (i = 0; i < min(count, watch->max_sge); i++) {
		struct rove_sge sge = sges[i];
		struct rove_key *key;

		barrier();	/* what follows reads the copy */
		key = watch_get_key(watch, &sge);
		if (!key)
			continue;
		if (key->shadow &&
		    rove_shadow_on_post(key->shadow, sge.addr - key->iova, sge.length, qpn))
			watch_blame(watch, mark.index);
		mark.addr = mark.addr ?: sge.addr;
		watch_sum(watch, &mark, key, &sge, false);
		rove_key_put(key);
	}
	spin_lock_bh(&watch->lock);
	watch->marks[mark.index % watch->depth] = mark;
	spin_unlock_bh(&watch->lock);
	cond_resched();
	return mark.bytes;
}

static void watch_excuse_shared_buffer(struct rove_watch *watch)
{
	struct rove_mark *latest = &watch->marks[(watch->posted - 1) % watch->depth];
	struct rove_mark *before = &watch->marks[(watch->posted - 2) % watch->depth];

	spin_lock_bh(&watch->lock);
	if (before->index + 1 == latest->index && before->is_unchecked &&
	    before->addr == latest->addr) {
		before->bytes = 0;
		latest->bytes = 0;
	}
	spin_unlock_bh(&watch->lock);
}

/* The doorbell of a receive queue. It marks no more than a ring's worth, however fast they come. */
void rove_watch_mark_receives(struct rove_watch *watch, u32 qpn)
{
	const struct rove_recv_wqe *slot;
	u32 left;

	mutex_lock(&watch->post_lock);
	watch->has_receives = true;
	for (left = watch->ring->layout.depth; left && (slot = rove_watch_next(watch)); left--) {
		rove_watch_mark(watch, (const void *)(slot + 1), READ_ONCE(slot->num_sge), qpn);
		watch_excuse_shared_buffer(watch);
	}
	mutex_unlock(&watch->post_lock);
}

/* As watch_sum(), for a list of @len bytes. */
static bool watch_sum_list(const struct rove_watch *watch, struct rove_mark *mark,
			   const struct rove_sge *sge, u32 len, bool minds_landings)
{
	bool landed = false;

	for (mark->bytes = 0; len && !landed; len -= min(len, sge->length), sge++) {
		struct rove_key *key = watch_get_key(watch, sge);

		if (!key)
			continue;
		landed = watch_sum(watch, mark, key, sge, minds_landings);
		rove_key_put(key);
	}
	return landed;
}

/*
 * Checks request @index, unless that has been done. @sges is the kernel's copy of its list, which
 * has @len bytes. Return: whether the program has written to that buffer since the post.
 */
bool rove_watch_has_changed(struct rove_watch *watch, u32 index, const struct rove_sge *sges,
			    u32 len)
{
	struct rove_mark *slot = &watch->marks[index % watch->depth];
	struct rove_mark before, now = {};

	spin_lock(&watch->lock);
	before = *slot;
	if (before.index == index)
		slot->is_unchecked = false;
	spin_unlock(&watch->lock);
	if (before.index != index || !before.is_unchecked || !before.bytes)
		return false;

	watch_sum_list(watch, &now, sges, len, false);
	if (now.bytes != before.bytes || now.sum == before.sum ||
	    watch_sum_list(watch, &before, sges, len, true))
		return false;
	watch_blame(watch, index);
	return true;
}

/* A message of @owner's QP has taken @recv. For an SRQ, its lock must keep the ring in place. */
void rove_watch_check_receive(struct rove_watch *watch, const struct rove_owner *owner,
			      const struct rove_recv *recv)
{
	if (rove_watch_has_changed(watch, recv->index, recv->sges, recv->capacity))
		rove_why(owner, ROVE_ERR_BUFFER_CHANGED,
			 "the buffer of receive %llu, %#llx + %u, has been written to or freed between its post and its message",
			 recv->wr_id, recv->sges[0].addr, recv->capacity);
}
