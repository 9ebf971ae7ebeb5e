/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Moves payload between packets and registered memory, of whatever kind, and
 * checks key, PD, rights and bounds as it goes. A peer's RETH is treated as a
 * list of one SGE. Everything here runs under RCU with BHs off.
 */
#ifndef ROVE_MEM_ACCESS_H
#define ROVE_MEM_ACCESS_H

#include "mem/fault.h"
#include "net/rx.h"
#include "net/train.h"

/*
 * Who is accessing memory. It lives on the stack for one train, and remembers the last
 * key that it used. From the first on it is in a section (key.h), until rove_mem_done().
 */
struct rove_mem {
	struct rove_fault *fault;	/* of the direction whose lock is held */
	const struct ib_pd *pd;		/* the QP's, unless an SRQ's takes its place */
	u32 qpn;
	bool saw_paged;			/* rove_mem_check() has met an on-demand key */
	bool is_repeat;			/* of a READ that may have completed: report no fault */
	struct rove_key *key;
};

static inline void rove_mem_done(struct rove_mem *mem)
{
	if (mem->key)
		rove_keys_leave();
	mem->key = NULL;
}

static __always_inline struct rove_key *rove_mem_find_key(struct rove_mem *mem, u32 value)
{
	struct rove_key *key = mem->key;

	if (key && READ_ONCE(key->value) == value && key->pd == mem->pd)
		return key;
	if (!key)
		rove_keys_enter();
	key = rove_key_find(mem->fault->port, mem->pd, value);
	if (likely(key))
		mem->key = key;
	else if (!mem->key)
		rove_keys_leave();
	return key;
}

/* Return: the address of the bytes at @offset in the key, with *@len cut to what is contiguous. */
static __always_inline void *rove_key_map(struct rove_key *key, u64 offset, u32 *len, bool write)
{
	void *const *page;
	u32 contiguous;
	void *bytes;

	if (unlikely(!key->pages))
		return key->ops->map(key, offset, len, write);
	offset += key->first_page_offset;
	page = &key->pages[offset >> PAGE_SHIFT];
	bytes = *page + offset_in_page(offset);
	for (contiguous = PAGE_SIZE - offset_in_page(offset);
	     contiguous < *len && page[1] == page[0] + PAGE_SIZE; page++)
		contiguous += PAGE_SIZE;
	*len = min(*len, contiguous);
	return bytes;
}

enum rove_reason rove_mem_check(struct rove_mem *mem, const struct rove_sge *sges, u32 len,
				u32 access);
enum rove_reason rove_mem_check_key(struct rove_mem *mem, u32 key, u32 access);
__cold enum rove_reason rove_mem_explain(const struct rove_mem *mem, const struct rove_sge *range,
					 u32 access, enum rove_reason reason);

/*
 * The caller knows that the list has @offset + @len bytes. A call that fails may
 * have done part of its work. After ROVE_ERR_PAGE_FAULT, it is to be repeated
 * when the direction's task is next run.
 */
enum rove_reason rove_mem_gather(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				 u32 len, u32 access, struct rove_train *train);
enum rove_reason rove_mem_scatter(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, u32 access, struct rove_rx *rx);
enum rove_reason rove_mem_touch(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				u32 len);
enum rove_reason rove_mem_store(struct rove_mem *mem, const struct rove_sge *sges, const void *data,
				u32 len);
enum rove_reason rove_mem_atomic(struct rove_mem *mem, const struct rove_packet *pkt, u64 *value);

#endif /* ROVE_MEM_ACCESS_H */
