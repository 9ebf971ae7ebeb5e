// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/jhash.h>

#include "mem/access.h"

/* Does something with @len contiguous bytes, which @left more follow. */
typedef enum rove_reason mem_action(void *bytes, u32 len, u32 left, void *arg);

static enum rove_reason mem_check_range(struct rove_mem *mem, const struct rove_sge *range,
					u32 access)
{
	struct rove_key *key = rove_mem_find_key(mem, range->key);
	enum rove_reason reason;

	if (!key)
		return ROVE_ERR_NO_KEY;
	if (unlikely(!key->pages))
		mem->saw_paged |= !!key->ops->fault;
	if (likely(key->immutable))
		return rove_key_check(key, range, access, mem->qpn);

	read_lock(&key->lock);
	reason = rove_key_check(key, range, access, mem->qpn);
	read_unlock(&key->lock);
	return reason;
}

/* @len is the sum of the SGEs. An empty SGE needs no key. */
enum rove_reason rove_mem_check(struct rove_mem *mem, const struct rove_sge *sges, u32 len,
				u32 access)
{
	enum rove_reason reason = ROVE_OK;

	for (; len && !reason; len -= sges++->length)
		if (sges->length)
			reason = mem_check_range(mem, sges, access);
	return unlikely(reason) ? rove_mem_explain(mem, sges - 1, access, reason) : ROVE_OK;
}

enum rove_reason rove_mem_check_key(struct rove_mem *mem, u32 key, u32 access)
{
	const struct rove_sge empty = { .key = key };
	enum rove_reason reason = mem_check_range(mem, &empty, access);

	return reason ? rove_mem_explain(mem, &empty, access, reason) : ROVE_OK;
}

/* Acts on as much of the start of @piece as is contiguous, and cuts its length to that. */
static __always_inline enum rove_reason mem_use_piece(const struct rove_mem *mem,
						      struct rove_key *key, struct rove_sge *piece,
						      u32 left, u32 access, mem_action *action,
						      void *arg)
{
	enum rove_reason reason = rove_key_check(key, piece, access, mem->qpn);
	void *bytes;

	if (unlikely(reason))
		return reason;
	bytes = key->ops->map(key, piece->addr - key->iova, &piece->length,
			      access & ROVE_ACCESS_WRITES);
	if (unlikely(!bytes))
		return ROVE_ERR_PAGE_FAULT;
	return action(bytes, piece->length, left - piece->length, arg);
}

/* Calls @action for each contiguous piece of the @left bytes at @offset in a list. */
static __always_inline enum rove_reason mem_walk(struct rove_mem *mem, const struct rove_sge *sge,
						 u32 offset, u32 left, u32 access,
						 mem_action *action, void *arg)
{
	while (left) {
		enum rove_reason reason;
		struct rove_sge piece;
		struct rove_key *key;

		while (offset >= sge->length)
			offset -= sge++->length;
		piece = (struct rove_sge){
			sge->addr + offset, min(left, sge->length - offset), sge->key
		};
		key = rove_mem_find_key(mem, sge->key);
		if (unlikely(!key))
			return rove_mem_explain(mem, &piece, access, ROVE_ERR_NO_KEY);

		if (likely(key->immutable)) {
			reason = mem_use_piece(mem, key, &piece, left, access, action, arg);
		} else {
			read_lock(&key->lock);
			reason = mem_use_piece(mem, key, &piece, left, access, action, arg);
			read_unlock(&key->lock);
		}
		if (unlikely(reason == ROVE_ERR_PAGE_FAULT)) {
			piece.length = sge->length - offset;
			reason = rove_fault_raise(mem->fault, mem->pd, &piece,
						  access & ROVE_ACCESS_WRITES);
		}
		if (unlikely(reason))
			return rove_mem_explain(mem, &piece, access, reason);
		offset += piece.length;
		left -= piece.length;
	}
	return ROVE_OK;
}

/*
 * The fast path. Most packets lie in the first SGE, and in contiguous pages of
 * a pinned MR. Return: their address, or NULL if the list must be walked.
 */
static __always_inline void *mem_map_whole(struct rove_mem *mem, const struct rove_sge *sge,
					   u32 offset, u32 len, u32 access)
{
	const struct rove_key *key;
	struct rove_sge range;
	void *const *page;
	u64 at;

	if (unlikely(len - 1 >= PAGE_SIZE || (u64)offset + len > sge->length))
		return NULL;
	key = rove_mem_find_key(mem, sge->key);
	range = (struct rove_sge){ sge->addr + offset, len, sge->key };
	if (unlikely(!key || !key->pages || rove_key_check(key, &range, access, mem->qpn)))
		return NULL;

	at = range.addr - key->iova + key->first_page_offset;
	page = &key->pages[at >> PAGE_SHIFT];
	if (offset_in_page(at) + len > PAGE_SIZE && page[1] != page[0] + PAGE_SIZE)
		return NULL;
	return page[0] + offset_in_page(at);
}

/* Adds as much of @sge as is pinned. Not a CRC, as the caller may be using the FPU. */
void rove_mem_sum(struct rove_mem *mem, const struct rove_sge *sge, struct rove_sum *sum)
{
	const void *bytes;
	u32 offset, len;

	for (offset = 0; offset < sge->length; offset += len) {
		len = min_t(u32, sge->length - offset,
			    PAGE_SIZE - offset_in_page(sge->addr + offset));
		bytes = mem_map_whole(mem, sge, offset, len, ROVE_ACCESS_LOCAL_READ);
		if (!bytes)
			return;
		sum->hash = jhash(bytes, len, sum->hash);
		sum->bytes += len;
	}
}

struct gather_request {
	const struct rove_mem *mem;
	struct rove_train *train;
};

static enum rove_reason mem_gather_piece(void *bytes, u32 len, u32 left, void *arg)
{
	const struct gather_request *request = arg;

	if (request->mem->key->immutable)
		rove_train_lend(request->train, bytes, len);
	else
		rove_train_append(request->train, bytes, len);
	return ROVE_OK;
}

static noinline enum rove_reason mem_gather_slow(struct rove_mem *mem, const struct rove_sge *sges,
						 u32 offset, u32 len, u32 access,
						 struct rove_train *train)
{
	struct gather_request request = { mem, train };

	return mem_walk(mem, sges, offset, len, access, mem_gather_piece, &request);
}

/* Appends to the packet that @train is building. Send that before rove_mem_done(). */
enum rove_reason rove_mem_gather(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				 u32 len, u32 access, struct rove_train *train)
{
	const void *bytes = mem_map_whole(mem, sges, offset, len, access);

	if (unlikely(!bytes))
		return mem_gather_slow(mem, sges, offset, len, access, train);
	rove_train_lend(train, bytes, len);
	return ROVE_OK;
}

/*
 * Programs poll on the last byte or word of a WRITE, and memcpy() stores in any
 * order. So the end of each packet goes in last, as the widest aligned store.
 */
static noinline void mem_place_unaligned(struct rove_rx *rx, void *dst, u32 len)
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

static __always_inline void mem_place_in_order(struct rove_rx *rx, void *dst, u32 len)
{
	unsigned long last;
	const u8 *src;

	if (unlikely(!IS_ALIGNED((uintptr_t)dst + len, sizeof(last)) || len < sizeof(last))) {
		mem_place_unaligned(rx, dst, len);
		return;
	}
	src = rove_rx_take(rx, len);
	if (unlikely(!src)) {
		mem_place_unaligned(rx, dst, len);
		return;
	}

	len -= sizeof(last);
	memcpy(&last, src + len, sizeof(last));
	rove_crc32_move(&rx->crc, dst, src, len);
	smp_wmb();	/* as in mem_place_unaligned() */
	WRITE_ONCE(*(unsigned long *)(dst + len), last);
}

static enum rove_reason mem_scatter_piece(void *bytes, u32 len, u32 left, void *rx)
{
	if (left)
		rove_rx_read(rx, bytes, len);
	else
		mem_place_in_order(rx, bytes, len);
	return ROVE_OK;
}

static noinline enum rove_reason mem_scatter_slow(struct rove_mem *mem, const struct rove_sge *sges,
						  u32 offset, u32 len, u32 access,
						  struct rove_rx *rx)
{
	return mem_walk(mem, sges, offset, len, access, mem_scatter_piece, rx);
}

/* Places the next @len bytes of the payload of the packet that @rx is at. */
enum rove_reason rove_mem_scatter(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, u32 access, struct rove_rx *rx)
{
	void *bytes = mem_map_whole(mem, sges, offset, len, access);

	if (unlikely(!bytes))
		return mem_scatter_slow(mem, sges, offset, len, access, rx);
	mem_place_in_order(rx, bytes, len);
	return ROVE_OK;
}

static enum rove_reason mem_touch_piece(void *bytes, u32 len, u32 left, void *arg)
{
	return ROVE_OK;
}

/* Sees that part of a local list can be written to, for now. */
enum rove_reason rove_mem_touch(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				u32 len)
{
	return mem_walk(mem, sges, offset, len, IB_ACCESS_LOCAL_WRITE, mem_touch_piece, NULL);
}

static enum rove_reason mem_store_piece(void *bytes, u32 len, u32 left, void *data_end)
{
	memcpy(bytes, data_end - left - len, len);
	return ROVE_OK;
}

/* Fills the start of a local list from a kernel buffer. */
enum rove_reason rove_mem_store(struct rove_mem *mem, const struct rove_sge *sges, const void *data,
				u32 len)
{
	return mem_walk(mem, sges, 0, len, IB_ACCESS_LOCAL_WRITE, mem_store_piece,
			(void *)data + len);
}

struct atomic_request {
	const struct rove_packet *pkt;
	u64 *value;
};

static enum rove_reason mem_atomic_piece(void *bytes, u32 len, u32 left, void *arg)
{
	const struct atomic_request *request = arg;
	const struct rove_packet *pkt = request->pkt;
	atomic64_t *word = bytes;

	/* An aligned iova need not be aligned in memory, if its key is zero-based. */
	if (!IS_ALIGNED((uintptr_t)word, sizeof(*word)) || left)
		return ROVE_ERR_KEY_MISALIGNED;

	if (rove_packet_operation(pkt) == ROVE_OP_FETCH_ADD)
		*request->value = atomic64_fetch_add(pkt->swap_add, word);
	else if (rove_packet_operation(pkt) == ROVE_OP_COMPARE_SWAP)
		*request->value = atomic64_cmpxchg(word, pkt->compare, pkt->swap_add);
	else
		atomic64_set_release(word, *request->value);
	return ROVE_OK;
}

/* Executes an atomic, whose result goes in *@value; or an ATOMIC WRITE of *@value. */
enum rove_reason rove_mem_atomic(struct rove_mem *mem, const struct rove_packet *pkt, u64 *value)
{
	u32 access = pkt->traits & ROVE_IS_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC :
						    IB_ACCESS_REMOTE_WRITE;
	struct rove_sge word = { pkt->addr, sizeof(*value), pkt->rkey };
	struct atomic_request request = { pkt, value };

	return mem_walk(mem, &word, 0, word.length, access, mem_atomic_piece, &request);
}
