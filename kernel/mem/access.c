// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "mem/access.h"
#include "strict/landings.h"
#include "strict/shadow.h"

/* Called for each piece of a walk: @len contiguous bytes, which @left more follow. */
typedef enum rove_reason mem_action(struct rove_mem *mem, void *bytes, u32 len, u32 left,
				    void *arg);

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

/* Calls @action for @len @bytes, which are at @addr in a strict key. */
static noinline enum rove_reason mem_act_strictly(struct rove_mem *mem, u64 addr, void *bytes,
						  u32 len, u32 left, u32 access, mem_action *action,
						  void *arg)
{
	const struct rove_key *key = mem->key;
	enum rove_reason reason;

	if (key->shadow && !mem->is_repeat)
		rove_shadow_on_use(key->shadow, key->shadow_offset + addr - key->iova, len,
				   mem->qpn,
				   !(access & (IB_ACCESS_LOCAL_WRITE | ROVE_ACCESS_LOCAL_READ)));
	if (!(access & (ROVE_ACCESS_WRITES | ROVE_ACCESS_LOCAL_READ)))
		return action(mem, bytes, len, left, arg);

	spin_lock(&rove_landings_lock);
	reason = action(mem, bytes, len, left, arg);
	rove_landings_add(bytes, len, access & ROVE_ACCESS_LOCAL_READ);
	spin_unlock(&rove_landings_lock);
	return reason;
}

/* Calls @action for each contiguous piece of @range, and takes that from @range and *@left. */
static __always_inline enum rove_reason mem_walk_key(struct rove_mem *mem, struct rove_sge *range,
						     u32 *left, u32 access, mem_action *action,
						     void *arg)
{
	struct rove_key *key = mem->key;
	enum rove_reason reason = rove_key_check(key, range, access, mem->qpn);

	while (likely(!reason) && range->length) {
		u32 len = range->length;
		void *bytes = rove_key_map(key, range->addr - key->iova, &len,
					   access & ROVE_ACCESS_WRITES);

		if (unlikely(!bytes)) {
			reason = ROVE_ERR_PAGE_FAULT;
			break;
		}
		if (unlikely(key->is_strict))
			reason = mem_act_strictly(mem, range->addr, bytes, len, *left - len, access,
						  action, arg);
		else
			reason = action(mem, bytes, len, *left - len, arg);
		if (unlikely(reason))
			break;
		*left -= len;
		range->addr += len;
		range->length -= len;
	}
	return reason;
}

static __always_inline enum rove_reason mem_walk_range(struct rove_mem *mem, struct rove_sge *range,
						       u32 *left, u32 access, mem_action *action,
						       void *arg)
{
	struct rove_key *key = rove_mem_find_key(mem, range->key);
	enum rove_reason reason;

	if (unlikely(!key))
		return ROVE_ERR_NO_KEY;
	if (likely(key->immutable))
		return mem_walk_key(mem, range, left, access, action, arg);

	read_lock(&key->lock);
	reason = mem_walk_key(mem, range, left, access, action, arg);
	read_unlock(&key->lock);
	return reason;
}

/* The walk has stopped at @offset in @sge, and the packet needs @left more bytes from there on. */
static noinline enum rove_reason mem_fail(struct rove_mem *mem, const struct rove_sge *sge,
					  u32 offset, u32 left, u32 access, enum rove_reason reason)
{
	struct rove_sge range = { sge->addr + offset, sge->length - offset, sge->key };
	u32 later_count = 0;
	u64 covered;

	if (reason == ROVE_ERR_PAGE_FAULT) {
		for (covered = range.length; covered < left; covered += sge[later_count].length)
			later_count++;
		reason = rove_fault_raise(mem->fault, mem->pd, &range, sge + 1, later_count,
					  access & ROVE_ACCESS_WRITES);
	}
	range.length = min(range.length, left);
	return rove_mem_explain(mem, &range, access, reason);
}

/*
 * Calls @action for each contiguous piece of the @len bytes at @offset in a list, and of up to
 * @more after them. Those belong to later packets of a run, so a failure there only ends the walk.
 * Such a packet then begins the next run, and meets the failure again.
 */
static __always_inline enum rove_reason mem_walk(struct rove_mem *mem, const struct rove_sge *sge,
						 u32 offset, u32 len, u32 more, u32 access,
						 mem_action *action, void *arg)
{
	u32 left = len + more;

	while (left) {
		enum rove_reason reason;
		struct rove_sge range;

		while (offset >= sge->length)
			offset -= sge++->length;
		range = (struct rove_sge){
			sge->addr + offset, min(left, sge->length - offset), sge->key
		};
		reason = mem_walk_range(mem, &range, &left, access, action, arg);
		offset = range.addr - sge->addr;
		if (likely(!reason))
			continue;
		if (!more)
			return mem_fail(mem, sge, offset, left, access, reason);
		left -= min(left, more);
		more = 0;
	}
	return ROVE_OK;
}

static __always_inline enum rove_reason mem_gather_piece(struct rove_mem *mem, void *bytes, u32 len,
							 u32 left, void *train)
{
	rove_train_append(train, bytes, len, mem->key->immutable);
	return ROVE_OK;
}

/* Fills the packet that @train is building, and its run. Send that before rove_mem_done(). */
enum rove_reason rove_mem_gather(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				 u32 len, u32 access, struct rove_train *train)
{
	return mem_walk(mem, sges, offset, len, train->run_bytes, access, mem_gather_piece, train);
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

/* A run of several packets does not end its message. */
static __always_inline enum rove_reason mem_scatter_piece(struct rove_mem *mem, void *bytes,
							  u32 len, u32 left, void *arg)
{
	struct rove_rx *rx = arg;

	if (rx->run.bytes)
		rove_rx_read_run(rx, bytes, len);
	else if (left)
		rove_rx_read(rx, bytes, len);
	else
		mem_place_in_order(rx, bytes, len);
	return ROVE_OK;
}

/* Places the @len bytes of payload of the packet that @rx is at, and its run. */
enum rove_reason rove_mem_scatter(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				  u32 len, u32 access, struct rove_rx *rx)
{
	enum rove_reason reason = mem_walk(mem, sges, offset, len, rx->run.bytes, access,
					   mem_scatter_piece, rx);

	if (rx->run.bytes)
		rove_rx_end_run(rx);
	return reason;
}

static enum rove_reason mem_touch_piece(struct rove_mem *mem, void *bytes, u32 len, u32 left,
					void *arg)
{
	return ROVE_OK;
}

/* Checks that part of a local list can be written to just now. */
enum rove_reason rove_mem_touch(struct rove_mem *mem, const struct rove_sge *sges, u32 offset,
				u32 len)
{
	return mem_walk(mem, sges, offset, len, 0, IB_ACCESS_LOCAL_WRITE, mem_touch_piece, NULL);
}

static enum rove_reason mem_store_piece(struct rove_mem *mem, void *bytes, u32 len, u32 left,
					void *data_end)
{
	memcpy(bytes, data_end - left - len, len);
	return ROVE_OK;
}

/* Fills the start of a local list from a kernel buffer. */
enum rove_reason rove_mem_store(struct rove_mem *mem, const struct rove_sge *sges, const void *data,
				u32 len)
{
	return mem_walk(mem, sges, 0, len, 0, IB_ACCESS_LOCAL_WRITE, mem_store_piece,
			(void *)data + len);
}

struct atomic_request {
	const struct rove_packet *pkt;
	u64 *value;
};

static enum rove_reason mem_atomic_piece(struct rove_mem *mem, void *bytes, u32 len, u32 left,
					 void *arg)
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

	return mem_walk(mem, &word, 0, word.length, 0, access, mem_atomic_piece, &request);
}
