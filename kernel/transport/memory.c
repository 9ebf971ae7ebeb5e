// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "transport/memory.h"

/* Does something with @len contiguous bytes, which @left more follow. Return: 0 or an error. */
typedef int piece_action(void *bytes, u32 len, u32 left, void *arg);

static __always_inline struct rove_key *find(struct rove_memory *memory, u32 value)
{
	struct rove_key *key = memory->key;

	if (!key || READ_ONCE(key->value) != value || key->pd != memory->pd) {
		rove_memory_release(memory);
		memory->key = rove_key_get(memory->qp->port, memory->pd, value);
	}
	return memory->key;
}

static bool allows(const struct rove_memory *memory, const struct rove_key *key,
		   const struct rove_sge *range, u32 access)
{
	return rove_key_grants(key, range->key, access, memory->qp->qpn) &&
	       (!range->length || rove_key_covers(key, range->addr, range->length));
}

static bool check(struct rove_memory *memory, const struct rove_sge *range, u32 access)
{
	struct rove_key *key = find(memory, range->key);
	bool allowed;

	if (!key)
		return false;
	if (likely(rove_key_is_fixed(key)))
		return allows(memory, key, range, access);

	read_lock(&key->lock);
	allowed = allows(memory, key, range, access);
	read_unlock(&key->lock);
	return allowed;
}

/* @len is the sum of the SGEs. An empty SGE needs no key. */
bool rove_memory_check(struct rove_memory *memory, const struct rove_sge *sges, u32 len,
		       u32 access)
{
	for (; len; len -= sges++->length)
		if (sges->length && !check(memory, sges, access))
			return false;
	return true;
}

bool rove_memory_check_key(struct rove_memory *memory, u32 key, u32 access)
{
	return check(memory, &(struct rove_sge){ .key = key }, access);
}

/* Acts on the start of @piece, and cuts its length to that. */
static __always_inline int use_piece(const struct rove_memory *memory, const struct rove_key *key,
				     struct rove_sge *piece, u32 left, u32 access,
				     piece_action *action, void *arg)
{
	void *bytes;

	if (unlikely(!allows(memory, key, piece, access)))
		return -EACCES;
	bytes = rove_key_map(key, piece->addr, &piece->length, access & ROVE_ACCESS_WRITES);
	return likely(bytes) ? action(bytes, piece->length, left - piece->length, arg) : -EAGAIN;
}

static __always_inline int walk(struct rove_memory *memory, const struct rove_sge *sge, u32 offset,
				u32 left, u32 access, piece_action *action, void *arg)
{
	while (left) {
		struct rove_sge piece;
		struct rove_key *key;
		int err;

		while (offset >= sge->length)
			offset -= sge++->length;
		piece = (struct rove_sge){
			sge->addr + offset, min(left, sge->length - offset), sge->key
		};
		key = find(memory, sge->key);
		if (unlikely(!key))
			return -EACCES;

		if (likely(rove_key_is_fixed(key))) {
			err = use_piece(memory, key, &piece, left, access, action, arg);
		} else {
			read_lock(&key->lock);
			err = use_piece(memory, key, &piece, left, access, action, arg);
			read_unlock(&key->lock);
		}
		if (unlikely(err == -EAGAIN)) {
			piece.length = sge->length - offset;
			return rove_fault_raise(memory->fault, memory->pd, &piece,
						access & ROVE_ACCESS_WRITES);
		}
		if (unlikely(err))
			return err;
		offset += piece.length;
		left -= piece.length;
	}
	return 0;
}

/*
 * Most packets lie in the first SGE, and in contiguous pages of a pinned MR.
 * Return: their address, or NULL to walk the list.
 */
static __always_inline void *map_whole(struct rove_memory *memory, const struct rove_sge *sge,
				       u32 offset, u32 len, u32 access)
{
	const struct rove_key *key;
	void *const *page;
	u64 at;

	if (unlikely(len - 1 >= PAGE_SIZE || (u64)offset + len > sge->length))
		return NULL;
	key = find(memory, sge->key);
	if (unlikely(!key || key->kind != ROVE_KEY_PINNED || key->value != sge->key ||
		     (key->access & access) != access ||
		     !rove_key_covers(key, sge->addr + offset, len)))
		return NULL;

	at = sge->addr + offset - key->iova + key->offset;
	page = &key->pages[at >> PAGE_SHIFT];
	if (offset_in_page(at) + len > PAGE_SIZE && page[1] != page[0] + PAGE_SIZE)
		return NULL;
	return page[0] + offset_in_page(at);
}

static int append_piece(void *bytes, u32 len, u32 left, void *train)
{
	rove_train_append(train, bytes, len);
	return 0;
}

static noinline int gather_pieces(struct rove_memory *memory, const struct rove_sge *sges,
				  u32 offset, u32 len, u32 access, struct rove_train *train)
{
	return walk(memory, sges, offset, len, access, append_piece, train);
}

int rove_memory_gather(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
		       u32 len, u32 access, struct rove_train *train)
{
	const void *bytes = map_whole(memory, sges, offset, len, access);

	if (unlikely(!bytes))
		return gather_pieces(memory, sges, offset, len, access, train);
	rove_train_append(train, bytes, len);
	return 0;
}

/*
 * Programs poll on the last byte or word of a WRITE, and memcpy() stores in any
 * order. So the end of each packet goes in last, as the widest aligned store.
 */
static noinline void place_any_end(struct rove_rx *rx, void *dst, u32 len)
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

static __always_inline void place_in_order(struct rove_rx *rx, void *dst, u32 len)
{
	unsigned long last;
	const u8 *src;

	if (unlikely(!IS_ALIGNED((uintptr_t)dst + len, sizeof(last)) || len < sizeof(last))) {
		place_any_end(rx, dst, len);
		return;
	}
	src = rove_rx_take(rx, len);
	if (unlikely(!src)) {
		place_any_end(rx, dst, len);
		return;
	}

	len -= sizeof(last);
	memcpy(&last, src + len, sizeof(last));
	rove_crc32_move(&rx->crc, dst, src, len);
	smp_wmb();	/* as in place_any_end() */
	WRITE_ONCE(*(unsigned long *)(dst + len), last);
}

static int place_piece(void *bytes, u32 len, u32 left, void *rx)
{
	if (left)
		rove_rx_read(rx, bytes, len);
	else
		place_in_order(rx, bytes, len);
	return 0;
}

static noinline int scatter_pieces(struct rove_memory *memory, const struct rove_sge *sges,
				   u32 offset, u32 len, u32 access, struct rove_rx *rx)
{
	return walk(memory, sges, offset, len, access, place_piece, rx);
}

int rove_memory_scatter(struct rove_memory *memory, const struct rove_sge *sges, u32 offset,
			u32 len, u32 access, struct rove_rx *rx)
{
	void *bytes = map_whole(memory, sges, offset, len, access);

	if (unlikely(!bytes))
		return scatter_pieces(memory, sges, offset, len, access, rx);
	place_in_order(rx, bytes, len);
	return 0;
}

static int store_piece(void *bytes, u32 len, u32 left, void *data_end)
{
	memcpy(bytes, data_end - left - len, len);
	return 0;
}

/* Fills the start of a local list from a kernel buffer. */
int rove_memory_store(struct rove_memory *memory, const struct rove_sge *sges, const void *data,
		      u32 len)
{
	return walk(memory, sges, 0, len, IB_ACCESS_LOCAL_WRITE, store_piece, (void *)data + len);
}

struct atomic_request {
	const struct rove_packet *pkt;
	u64 *value;
};

static int change_word(void *bytes, u32 len, u32 left, void *arg)
{
	const struct atomic_request *request = arg;
	const struct rove_packet *pkt = request->pkt;
	atomic64_t *word = bytes;

	/* An aligned iova need not be aligned in memory, if its key is zero-based. */
	if (!IS_ALIGNED((uintptr_t)word, sizeof(*word)) || left)
		return -EACCES;

	if (rove_packet_operation(pkt) == ROVE_OP_FETCH_ADD)
		*request->value = atomic64_fetch_add(pkt->swap_add, word);
	else if (rove_packet_operation(pkt) == ROVE_OP_COMPARE_SWAP)
		*request->value = atomic64_cmpxchg(word, pkt->compare, pkt->swap_add);
	else
		atomic64_set_release(word, *request->value);
	return 0;
}

/* Executes an atomic, whose result goes in *@value; or an ATOMIC WRITE of *@value. */
int rove_memory_atomic(struct rove_memory *memory, const struct rove_packet *pkt, u64 *value)
{
	u32 access = pkt->traits & ROVE_IS_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC :
						    IB_ACCESS_REMOTE_WRITE;
	struct rove_sge word = { pkt->addr, sizeof(*value), pkt->rkey };
	struct atomic_request request = { pkt, value };

	return walk(memory, &word, 0, word.length, access, change_word, &request);
}
