/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What an lkey or an rkey stands for: a range of addresses, the rights to it,
 * and its pages. Its value is a random table number, and then a tag byte that
 * a new registration or binding may change.
 */
#ifndef ROVE_OBJECT_KEY_H
#define ROVE_OBJECT_KEY_H

#include <rdma/ib_verbs.h>

#include "object/paging.h"
#include "object/port.h"
#include "object/users.h"

#define ROVE_KEY_TAG_BITS	8

/* Rights besides enum ib_access_flags. Every MR has the first, and no window. */
#define ROVE_ACCESS_LOCAL_READ	BIT(31)
#define ROVE_ACCESS_FLUSH	BIT(8)	/* IB_ACCESS_FLUSH_GLOBAL, where the kernel has it */
#define ROVE_ACCESS_WRITES \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

enum rove_key_kind {
	/* These two never change, and so are used without their lock. */
	ROVE_KEY_PINNED,
	ROVE_KEY_DMA,		/* its addresses are the kernel's own */

	ROVE_KEY_PAGED,
	ROVE_KEY_FAST,
	ROVE_KEY_WINDOW_1,
	ROVE_KEY_WINDOW_2,
};

/* The pages that ib_map_mr_sg() has given a fast MR, for its next registration. */
struct rove_page_list {
	u32 capacity;
	u32 count;
	u32 page_shift;
	u32 offset;
	void *pages[];
};

struct rove_key {
	struct rove_users users;
	enum rove_key_kind kind;
	const struct ib_pd *pd;
	struct rove_paging *paging;	/* of a paged one, in place of pages */
	struct rove_page_list *staged;	/* of a fast one */

	/* BHs off. A reader holds it while it copies, so that a writer waits for that. */
	rwlock_t lock;
	u32 value;
	u32 access;		/* 0 while it is free */
	u32 qpn;		/* the only QP that may use it, if not 0 */
	u64 iova;
	u64 length;
	void **pages;
	u64 offset;		/* of iova, from the start of the first page */
	u32 page_shift;
	struct rove_key *parent;	/* the MR that a window is bound to */

	/* Windows bound to a pinned MR; -1 once that is being destroyed. */
	atomic_t windows;
	struct rcu_head rcu;
};

struct rove_key *rove_key_create(const struct ib_pd *pd, enum rove_key_kind kind);
int rove_key_publish(struct rove_port *port, struct rove_key *key);
void rove_key_supersede(struct rove_port *port, struct rove_key *key, const struct rove_key *old);
void rove_key_unpublish(struct rove_port *port, struct rove_key *key);
struct rove_key *rove_key_get(struct rove_port *port, const struct ib_pd *pd, u32 value);
void rove_key_revoke(struct rove_key *key);
bool rove_key_invalidate(struct rove_port *port, const struct ib_pd *pd, u32 value, u32 remote_qpn);

static inline void rove_key_put(struct rove_key *key)
{
	rove_users_leave(&key->users);
}

static inline void rove_key_free(struct rove_key *key)
{
	kfree_rcu(key, rcu);
}

static inline bool rove_key_is_fixed(const struct rove_key *key)
{
	return key->kind <= ROVE_KEY_DMA;
}

static inline bool rove_key_covers(const struct rove_key *key, u64 iova, u64 length)
{
	return iova >= key->iova && length <= key->length &&
	       iova - key->iova <= key->length - length;
}

static inline bool rove_key_grants(const struct rove_key *key, u32 value, u32 access, u32 qpn)
{
	return key->value == value && (key->access & access) == access &&
	       (!key->qpn || key->qpn == qpn);
}

/*
 * For a range that it covers. Cuts *@length to what is contiguous.
 * Return: the kernel address, or NULL if a paged key lacks that page just now.
 */
static inline void *rove_key_map(const struct rove_key *key, u64 iova, u32 *length, bool write)
{
	u64 offset = iova - key->iova + key->offset;
	u64 in_page = offset & (BIT_ULL(key->page_shift) - 1);
	void *page;

	if (key->kind == ROVE_KEY_DMA)
		return (void *)(uintptr_t)iova;

	*length = min_t(u64, *length, BIT_ULL(key->page_shift) - in_page);
	if (likely(!key->paging))
		return key->pages[offset >> key->page_shift] + in_page;
	page = rove_paging_find(key->paging, offset >> PAGE_SHIFT, write);
	return page ? page + in_page : NULL;
}

#endif /* ROVE_OBJECT_KEY_H */
