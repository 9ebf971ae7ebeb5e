// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Moves the payload of a run (proto/run.h), with one key check for all of it. Whatever is
 * unusual only ends the run: the packet then goes the ordinary way, which finds the reason.
 */
#include "mem/access.h"

struct run_memory {
	struct rove_key *key;
	struct rove_sge range;
	u64 offset;	/* of the next payload, in the key's range */
	u32 left;	/* packets */
};

/* Cuts the run to the SGE that has @offset. Return: whether any is left, and has a key. */
static bool run_find_key(struct run_memory *at, struct rove_mem *mem, const struct rove_sge *sge,
			 u32 offset, u32 mtu, u32 packets)
{
	while (offset >= sge->length)
		offset -= sge++->length;
	at->left = min(packets, (sge->length - offset) >> __ffs(mtu));
	at->range = (struct rove_sge){ sge->addr + offset, at->left * mtu, sge->key };
	at->key = at->left ? rove_mem_find_key(mem, sge->key) : NULL;
	return at->key;
}

/* From here to the last run_map(), hold the lock of a key that is not immutable. */
static __always_inline bool run_is_allowed(struct run_memory *at, u32 access, u32 qpn)
{
	at->offset = at->range.addr - at->key->iova;
	return !rove_key_check(at->key, &at->range, access, qpn);
}

static noinline bool run_map_slow(struct rove_key *key, u64 offset, u32 mtu, bool write,
				  struct rove_payload *payload)
{
	u32 rest;

	payload->first = key->ops->map(key, offset, &payload->first_len, write);
	rest = mtu - payload->first_len;
	if (!payload->first || !rest)
		return payload->first;
	payload->second = key->ops->map(key, offset + payload->first_len, &rest, write);
	return payload->second && payload->first_len + rest == mtu;
}

/* Finds the next packet's memory. Return: false at the end of the run. */
static __always_inline bool run_map(struct run_memory *at, u32 mtu, bool write,
				    struct rove_payload *payload)
{
	struct rove_key *key = at->key;
	u64 offset = at->offset;
	void *const *page;

	if (!at->left--)
		return false;
	at->offset += mtu;
	payload->first_len = mtu;
	if (unlikely(!key->pages))
		return run_map_slow(key, offset, mtu, write, payload);

	offset += key->first_page_offset;
	page = &key->pages[offset >> PAGE_SHIFT];
	payload->first = page[0] + offset_in_page(offset);
	if (offset_in_page(offset) + mtu > PAGE_SIZE && page[1] != page[0] + PAGE_SIZE) {
		payload->first_len = PAGE_SIZE - offset_in_page(offset);
		payload->second = page[1];
	}
	return true;
}

static __always_inline void run_gather(struct run_memory *at, u32 access, u32 qpn,
				       struct rove_train *train, struct rove_run *run)
{
	struct rove_payload payload;
	u32 mtu = run->mtu;

	if (!run_is_allowed(at, access, qpn))
		return;
	while (run_map(at, mtu, false, &payload) &&
	       rove_train_add_to_run(train, run, &payload, at->key->immutable))
		;
}

/* Adds up to @packets of @run to @train, which has one already. Return: how many. */
u32 rove_mem_gather_run(struct rove_mem *mem, const struct rove_sge *sges, u32 offset, u32 packets,
			u32 access, struct rove_train *train, struct rove_run *run)
{
	u32 first_psn = run->psn;
	struct run_memory at;

	packets = min(packets, rove_train_room_for_run(train, run->mtu));
	if (!packets || !run_find_key(&at, mem, sges, offset, run->mtu, packets))
		return 0;
	rove_train_begin_run(train, run);
	if (likely(at.key->immutable)) {
		run_gather(&at, access, mem->qpn, train, run);
	} else {
		read_lock(&at.key->lock);
		run_gather(&at, access, mem->qpn, train, run);
		read_unlock(&at.key->lock);
	}
	rove_train_end_run(train, run->psn - first_psn);
	return run->psn - first_psn;
}

static __always_inline void run_scatter(struct run_memory *at, u32 access, u32 qpn,
					struct rove_rx *rx, struct rove_rx_run *run)
{
	struct rove_payload payload;
	u32 mtu = run->next.mtu;

	if (!run_is_allowed(at, access, qpn))
		return;
	while (run_map(at, mtu, true, &payload) && rove_rx_take_from_run(rx, run, &payload))
		;
	rove_rx_end_run(rx, run);
}

/* Places up to @packets of @run, if they come next in @rx. Return: how many. */
u32 rove_mem_scatter_run(struct rove_mem *mem, const struct rove_sge *sges, u32 offset, u32 packets,
			 u32 access, struct rove_rx *rx, struct rove_rx_run *run)
{
	u32 first_psn = run->next.psn;
	struct run_memory at;

	run->is_write = access == IB_ACCESS_REMOTE_WRITE;
	if (!packets || !rove_rx_begin_run(rx, run) ||
	    !run_find_key(&at, mem, sges, offset, run->next.mtu, packets))
		return 0;
	if (likely(at.key->immutable)) {
		run_scatter(&at, access, mem->qpn, rx, run);
	} else {
		read_lock(&at.key->lock);
		run_scatter(&at, access, mem->qpn, rx, run);
		read_unlock(&at.key->lock);
	}
	return run->next.psn - first_psn;
}
