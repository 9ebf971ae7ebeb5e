// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A responder executes requests in order, but an adapter's accesses to memory need not happen in
 * that order. Half the time, a strict responder puts one of these off for about a millisecond:
 *
 *	of a			it puts off		so that
 *	READ			reading the memory	later requests, or the program, write first
 *	WRITE to an MR with	its first packet, but	the end of the WRITE, and later WRITEs to
 *	relaxed ordering	for the last word	such MRs, are seen first
 *	atomic			storing the result	a store by the CPU meanwhile is lost
 *
 * No response leaves during that time, so a completion still means that the data is in place. A
 * store that has been put off happens at once if a request comes that may not overtake it.
 */
#include <linux/slab.h>

#include "strict/dice.h"
#include "strict/late.h"

/* Longer than hold.c keeps most requests, and shorter than the probe timeout. */
#define LEAST_NS	(200 * NSEC_PER_USEC)
#define SPREAD_NS	(1300 * NSEC_PER_USEC)
/*
 * The delay grows by so many times what the request's packets took to process, up to a limit. On a
 * slow CPU it can then outlast the probe timeout, and the requester sends a packet again.
 */
#define SLOWNESS_FACTOR	8
#define MOST_EXTRA_NS	(8 * NSEC_PER_MSEC)

struct rove_late {
	const struct rove_owner *owner;
	struct rove_dice dice;
	u64 due_ns;		/* when responses may leave again, or 0 */
	u64 chosen_ns;		/* when due_ns was set, or 0 once the task has run */
	bool delays_read;

	/* The store that has been put off. An atomic's is under atomics_lock too. */
	bool is_atomic;
	struct rove_mem mem;
	struct rove_sge target;	/* empty if there is none */
	union {
		u64 word;
		u8 bytes[4096];	/* the largest path MTU */
	};
};

/*
 * Atomics stay atomic against each other. So only one is ever put off, on any device, and the next
 * completes it. The lock is taken with BHs off, under a responder's.
 */
static DEFINE_SPINLOCK(atomics_lock);
static struct rove_late *unfinished_atomic;

struct rove_late *rove_late_create(const struct rove_owner *owner, struct rove_fault *fault,
				   u32 seed)
{
	struct rove_late *late = kvzalloc(sizeof(*late), GFP_KERNEL_ACCOUNT);

	if (late) {
		late->owner = owner;
		late->dice.seed = seed;
		late->mem.fault = fault;
	}
	return late;
}

/* Its QP is gone, and so may no longer touch memory. */
void rove_late_free(struct rove_late *late)
{
	spin_lock_bh(&atomics_lock);
	if (unfinished_atomic == late)
		unfinished_atomic = NULL;
	spin_unlock_bh(&atomics_lock);
	kvfree(late);
}

/* If the MR has been deregistered meanwhile, the data is lost. */
static void late_store(struct rove_late *late)
{
	rcu_read_lock();
	rove_mem_store(&late->mem, &late->target, late->bytes, late->target.length);
	rove_mem_done(&late->mem);
	rcu_read_unlock();
	late->target.length = 0;
}

static void late_finish_atomic(void)
{
	lockdep_assert_held(&atomics_lock);

	if (unfinished_atomic)
		late_store(unfinished_atomic);
	unfinished_atomic = NULL;
}

static void late_finish_store(struct rove_late *late)
{
	if (!late->is_atomic) {
		late_store(late);
		return;
	}
	spin_lock(&atomics_lock);
	if (unfinished_atomic == late)
		late_finish_atomic();
	spin_unlock(&atomics_lock);
	late->is_atomic = false;
}

/* Return: whether to put something off, and then the responses are held from now on. */
static bool late_choose(struct rove_late *late)
{
	u32 roll = rove_dice_roll(&late->dice, ROVE_CHOICE_RESPONSE);

	if (late->due_ns || roll % 2)
		return false;
	late->chosen_ns = ktime_get_ns();
	late->due_ns = late->chosen_ns + LEAST_NS + roll / 2 % SPREAD_NS;
	return true;
}

/* @mem has just checked its key. Only a pinned MR is sure to have its pages later. */
static bool late_may_store_later(const struct rove_mem *mem)
{
	return mem->key && mem->key->immutable && mem->key->is_strict;
}

static void late_keep_target(struct rove_late *late, const struct rove_mem *mem,
			     const struct rove_packet *pkt, u32 len)
{
	late->mem.pd = mem->pd;
	late->mem.qpn = mem->qpn;
	late->target = (struct rove_sge){ pkt->addr, len, pkt->rkey };
}

static bool late_is_relaxed(const struct rove_key *key)
{
	return key && key->immutable && (key->access & IB_ACCESS_RELAXED_ORDERING);
}

/* Two WRITEs of the same bytes keep their order, so that the memory ends as the program expects. */
static bool late_write_may_overtake(const struct rove_late *late, struct rove_mem *mem,
				    const struct rove_packet *pkt)
{
	const struct rove_sge *target = &late->target;

	if (late->is_atomic || !(pkt->traits & ROVE_IS_WRITE) || (pkt->traits & ROVE_HAS_IMM))
		return false;
	if (!(pkt->traits & ROVE_IS_FIRST))
		return true;
	return late_is_relaxed(rove_mem_find_key(mem, pkt->rkey)) &&
	       (pkt->addr >= target->addr + target->length ||
		pkt->addr + pkt->dma_len <= target->addr);
}

void rove_late_on_request(struct rove_late *late, struct rove_mem *mem,
			  const struct rove_packet *pkt)
{
	if (!late->due_ns)
		return;
	if (!late_write_may_overtake(late, mem, pkt))
		late_finish_store(late);
	if (late->delays_read && (pkt->traits & (ROVE_IS_SEND | ROVE_IS_WRITE | ROVE_IS_ATOMIC)))
		rove_why(late->owner, ROVE_FREE_LATE_READ,
			 "a request from {peer} has been executed before an earlier READ had read its data");
}

/* @pkt has been checked. Return: how many bytes of its payload have been taken from @rx. */
u32 rove_late_on_write(struct rove_late *late, const struct rove_mem *mem, struct rove_rx *rx,
		       const struct rove_packet *pkt)
{
	u32 len = pkt->payload_len;

	if (!(pkt->traits & ROVE_IS_FIRST) || (pkt->traits & ROVE_HAS_IMM) || !len ||
	    !late_may_store_later(mem) || !late_is_relaxed(mem->key) || !late_choose(late))
		return 0;
	if ((pkt->traits & ROVE_IS_LAST) && len > sizeof(u64))
		len -= sizeof(u64);
	rove_rx_read(rx, late->bytes, len);
	late_keep_target(late, mem, pkt, len);
	rove_why(late->owner, ROVE_FREE_RELAXED_WRITE,
		 "%u bytes of a WRITE from {peer}, at %#llx, have been placed after the data that followed them",
		 len, pkt->addr);
	return len;
}

void rove_late_on_read(struct rove_late *late)
{
	if (late_choose(late) || late->due_ns)
		late->delays_read = true;
}

/* As rove_mem_atomic(). */
enum rove_reason rove_late_atomic(struct rove_late *late, struct rove_mem *mem,
				  const struct rove_packet *pkt, u64 *original)
{
	bool adds = rove_packet_operation(pkt) == ROVE_OP_FETCH_ADD;
	struct rove_packet load = *pkt;
	enum rove_reason reason;

	/* Adding 0, or swapping a value for itself, makes every check and changes nothing. */
	load.swap_add = adds ? 0 : pkt->compare;
	spin_lock(&atomics_lock);
	late_finish_atomic();
	reason = rove_mem_atomic(mem, &load, original);
	if (reason || (!adds && *original != pkt->compare))
		goto unlock;
	if (!late_may_store_later(mem) || !late_choose(late)) {
		reason = rove_mem_atomic(mem, pkt, original);
		goto unlock;
	}

	late->word = pkt->swap_add + (adds ? *original : 0);
	late->is_atomic = true;
	late_keep_target(late, mem, pkt, sizeof(late->word));
	unfinished_atomic = late;
	rove_why(late->owner, ROVE_FREE_SPLIT_ATOMIC,
		 "an atomic from {peer}, at %#llx, has stored its result a while after it read the word",
		 pkt->addr);
unlock:
	spin_unlock(&atomics_lock);
	return reason;
}

bool rove_late_holds_responses(const struct rove_late *late)
{
	return late->due_ns;
}

/* Does what has been put off, now. */
void rove_late_catch_up(struct rove_late *late)
{
	late_finish_store(late);
	late->due_ns = 0;
	late->chosen_ns = 0;
	late->delays_read = false;
}

/* Call at the start of each step of the responder's task. A QP that has failed may not wait. */
void rove_late_step(struct rove_late *late, struct rove_step *step, bool may_wait)
{
	u64 now_ns = ktime_get_ns();

	/* A CPU that was slow to take the packets will be as slow to get back to the program. */
	if (late->chosen_ns)
		late->due_ns += min_t(u64, SLOWNESS_FACTOR * (now_ns - late->chosen_ns),
				      MOST_EXTRA_NS);
	late->chosen_ns = 0;

	if (may_wait && now_ns < late->due_ns)
		rove_step_wake_by(step, late->due_ns);
	else
		rove_late_catch_up(late);
}
