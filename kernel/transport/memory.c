// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/memory.h"

/* A position in a scatter list. */
struct walk {
	struct rove_memory *memory;
	const struct rove_sge *sge;
	u32 offset;	/* from the start of *sge, and perhaps beyond it */
	u32 left;
	u32 access;
};

static const struct rove_mr *find(struct rove_memory *memory, u32 key, u64 addr, u32 len,
				  u32 access)
{
	if (!memory->mr || memory->mr->key != key) {
		rove_memory_release(memory);
		memory->mr = rove_mr_get(memory->qp->port, memory->qp->pd, key);
	}
	return memory->mr && rove_mr_allows(memory->mr, addr, len, access) ? memory->mr : NULL;
}

/* Call while bytes are left. Return: the next *@len of them, or NULL if refused. */
static __always_inline void *walk_next(struct walk *walk, u32 *len)
{
	const struct rove_mr *mr;
	void *bytes;
	u64 addr;

	while (walk->offset >= walk->sge->length)
		walk->offset -= walk->sge++->length;

	addr = walk->sge->addr + walk->offset;
	*len = min(walk->left, walk->sge->length - walk->offset);
	mr = find(walk->memory, walk->sge->key, addr, *len, walk->access);
	if (unlikely(!mr))
		return NULL;

	bytes = rove_mr_map(mr, addr, len);
	walk->offset += *len;
	walk->left -= *len;
	return bytes;
}

/* @len is the sum of the SGEs. An empty SGE needs no key. */
bool rove_memory_check(struct rove_memory *memory, const struct rove_sge *sges, u32 len,
		       u32 access)
{
	for (; len; len -= sges++->length)
		if (sges->length && !find(memory, sges->key, sges->addr, sges->length, access))
			return false;
	return true;
}

bool rove_memory_gather(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			u32 len, u32 access, struct rove_train *train)
{
	struct walk walk = { memory, sges, offset, len, access };

	while (walk.left) {
		const void *bytes = walk_next(&walk, &len);

		if (unlikely(!bytes))
			return false;
		rove_train_append(train, bytes, len);
	}
	return true;
}

/*
 * Programs poll on the last byte or word of a WRITE, and memcpy() stores in any
 * order. So the end of each packet goes in last, as the widest aligned store.
 */
static void place_in_order(struct rove_rx *rx, void *dst, u32 len)
{
	u32 width = 1U << __ffs((uintptr_t)(dst + len) | sizeof(long));
	union {
		u8 byte;
		u16 half;
		u32 word;
		unsigned long full;
	} last;

	while (width > len)
		width /= 2;
	rove_rx_read(rx, dst, len - width);
	rove_rx_read(rx, &last, width);
	dst += len - width;

	/* Pairs with the read barrier of a program that has seen the last bytes change. */
	smp_wmb();
	if (width == sizeof(last.full))
		WRITE_ONCE(*(unsigned long *)dst, last.full);
	else if (width == sizeof(last.word))
		WRITE_ONCE(*(u32 *)dst, last.word);
	else if (width == sizeof(last.half))
		WRITE_ONCE(*(u16 *)dst, last.half);
	else
		WRITE_ONCE(*(u8 *)dst, last.byte);
}

bool rove_memory_scatter(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			 u32 len, u32 access, struct rove_rx *rx)
{
	struct walk walk = { memory, sges, offset, len, access };

	while (walk.left) {
		void *bytes = walk_next(&walk, &len);

		if (unlikely(!bytes))
			return false;
		if (walk.left)
			rove_rx_read(rx, bytes, len);
		else
			place_in_order(rx, bytes, len);
	}
	return true;
}

/* Fills the start of a local list from a kernel buffer. */
bool rove_memory_store(struct rove_memory *memory, const struct rove_sge *sges, const void *data,
		       u32 len)
{
	struct walk walk = { memory, sges, 0, len, IB_ACCESS_LOCAL_WRITE };

	for (; walk.left; data += len) {
		void *bytes = walk_next(&walk, &len);

		if (unlikely(!bytes))
			return false;
		memcpy(bytes, data, len);
	}
	return true;
}

/* @addr is aligned, and so is the result: an iova keeps its offset in the page. */
atomic64_t *rove_memory_atomic(struct rove_memory *memory, u32 rkey, u64 addr)
{
	u32 len = sizeof(atomic64_t);
	const struct rove_mr *mr = find(memory, rkey, addr, len, IB_ACCESS_REMOTE_ATOMIC);

	return mr ? rove_mr_map(mr, addr, &len) : NULL;
}
