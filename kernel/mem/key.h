/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What an lkey or an rkey stands for: a range of addresses, the rights to it,
 * and the memory behind it. Its value is a random number in the port's table,
 * followed by a tag byte that a new registration or binding may change.
 *
 * Each kind of memory is one file here. It embeds a rove_key at the start of a
 * structure of its own, and supplies rove_key_ops. The access check and the
 * copying, in access.c, are the same for all kinds.
 *
 *	pinned.c	an ordinary MR, or one in device memory
 *	dmabuf.c	an MR in a dma-buf
 *	odp.c		an MR with on-demand paging
 *	kernel.c	a kernel client's DMA MR and fast-registration MRs
 *	window.c	a memory window
 */
#ifndef ROVE_MEM_KEY_H
#define ROVE_MEM_KEY_H

#include <rove/abi.h>

#include "object/pd.h"
#include "object/port.h"
#include "diag/reason.h"
#include "object/usecnt.h"

#define ROVE_KEY_TAG_BITS	8

/* Rights besides enum ib_access_flags. Every MR has the first, and no window has. */
#define ROVE_ACCESS_LOCAL_READ	BIT(31)
#define ROVE_ACCESS_FLUSH	BIT(8)	/* IB_ACCESS_FLUSH_GLOBAL, where the kernel has it */
#define ROVE_ACCESS_WRITES \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

enum rove_fault_mode {
	ROVE_FAULT_NEVER,	/* take only the pages that the process has */
	ROVE_FAULT_READ,
	ROVE_FAULT_WRITE,
};

struct rove_key;

/* Offsets count from the start of the key's range, and have been checked against it. */
struct rove_key_ops {
	/*
	 * Cuts *@length to what is contiguous. Called with BHs off, and with the lock
	 * held unless the key is immutable. Return: the kernel address, or NULL if the
	 * page must first be brought in by fault(). An immutable key's address is good
	 * until the caller's section ends.
	 */
	void *(*map)(struct rove_key *key, u64 offset, u32 *length, bool write);
	/*
	 * Optional; may sleep. Return: -EBUSY if the mapping changed meanwhile,
	 * which is no reason to give up.
	 */
	int (*fault)(struct rove_key *key, u64 offset, u64 length, enum rove_fault_mode mode);
	/* For a key that LOCAL_INV and SEND_WITH_INV may free. The lock is held for writing. */
	void (*invalidate)(struct rove_key *key);
	/* Optional. Frees what the key owns; nobody uses it any more. */
	void (*release)(struct rove_key *key);
};

struct rove_key {
	/* The users that are in no section; see rove_keys_enter(). */
	struct rove_usecnt users;
	const struct rove_key_ops *ops;
	const struct ib_pd *pd;
	struct rove_user *user;
	bool immutable;		/* its rights and range never change, so it needs no lock */
	/*
	 * An immutable key may list the kernel address of each of its pages here,
	 * which takes the place of map(), and lets windows bind to it.
	 */
	void **pages;
	u32 first_page_offset;
	/* These three are a strict pinned MR's. A window has those of its MR while it is bound. */
	bool is_strict;
	struct rove_shadow *shadow;	/* NULL if the kernel has no MMU notifiers */
	u64 shadow_offset;

	/* Taken with BHs off. A reader holds it while it copies, so a writer waits for that. */
	rwlock_t lock;
	u32 value;
	u32 access;		/* 0 while the key is free */
	u32 qpn;		/* the only QP that may use it, unless it is 0 */
	u64 iova;
	u64 length;

	/* The windows that are bound to it; -1 once it is being destroyed. */
	atomic_t windows;
	struct rcu_head rcu;
};

void *rove_key_alloc(size_t size, const struct rove_key_ops *ops, const struct ib_pd *pd);
void rove_key_free(struct rove_key *key);
int rove_key_list_pages(struct rove_key *key, void *bytes);
int rove_key_publish(struct rove_port *port, struct rove_key *key);
void rove_key_replace(struct rove_port *port, struct rove_key *key, const struct rove_key *old);
void rove_key_unpublish(struct rove_port *port, struct rove_key *key);
struct rove_key *rove_key_find(struct rove_port *port, const struct ib_pd *pd, u32 value);
struct rove_key *rove_key_get(struct rove_port *port, const struct ib_pd *pd, u32 value);
bool rove_key_invalidate(struct rove_port *port, const struct ib_pd *pd, u32 value, u32 qpn);
int rove_key_prefetch(struct rove_port *port, const struct ib_pd *pd, const struct ib_sge *sge,
		      enum rove_fault_mode mode);

/*
 * The packet path uses keys within a section, which writes only to its own CPU's counter: a
 * count of references would bounce between all the CPUs that use one MR. It is like RCU, but
 * rove_keys_wait() takes only as long as one train. Sections nest, and need BHs off.
 */
#define ROVE_SECTION_DEPTH	0xffff	/* the bits above count the outermost that have ended */

DECLARE_PER_CPU_ALIGNED(atomic_t, rove_key_sections);

static inline void rove_keys_enter(void)
{
	atomic_inc(raw_cpu_ptr(&rove_key_sections));
	/* Pairs with rove_keys_wait(): it sees this section, or this sees what it has removed. */
	smp_mb__after_atomic();
}

static inline void rove_keys_leave(void)
{
	atomic_t *sections = raw_cpu_ptr(&rove_key_sections);
	int old = atomic_read(sections);

	/* Pairs with the acquire in rove_keys_wait(). PREEMPT_RT may start another meanwhile. */
	while (!atomic_try_cmpxchg_release(sections, &old, (old & ROVE_SECTION_DEPTH) == 1 ?
					   (u32)old + ROVE_SECTION_DEPTH : old - 1U))
		;
}

void rove_keys_wait(void);

static inline void rove_key_put(struct rove_key *key)
{
	rove_usecnt_put(&key->users);
}

static inline bool rove_key_covers(const struct rove_key *key, u64 iova, u64 length)
{
	return iova >= key->iova && length <= key->length &&
	       iova - key->iova <= key->length - length;
}

/* The access check, for QP @qpn. Call with the lock held, unless the key is immutable. */
static __always_inline enum rove_reason rove_key_check(const struct rove_key *key,
						       const struct rove_sge *range, u32 access,
						       u32 qpn)
{
	if (unlikely(key->value != range->key))
		return ROVE_ERR_NO_KEY;
	if (unlikely((key->access & access) != access || (key->qpn && key->qpn != qpn)))
		return ROVE_ERR_KEY_ACCESS;
	if (unlikely(range->length && !rove_key_covers(key, range->addr, range->length)))
		return ROVE_ERR_KEY_RANGE;
	return ROVE_OK;
}

/* Return: false if a window is bound to it already. */
static inline bool rove_key_forbid_windows(struct rove_key *key)
{
	return atomic_cmpxchg(&key->windows, 0, -1) <= 0;
}

static inline void rove_key_allow_windows(struct rove_key *key)
{
	atomic_set(&key->windows, 0);
}

#endif /* ROVE_MEM_KEY_H */
