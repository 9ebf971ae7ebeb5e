/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ethernet's CRC-32 at the best speed that the CPU has, with or without a copy. */
#ifndef ROVE_PROTO_CRC32_H
#define ROVE_PROTO_CRC32_H

#include <linux/string.h>
#include <linux/types.h>

#define ROVE_VECTOR_MOVE_MIN_LEN	256

#ifdef CONFIG_X86_64
#include "proto/crc32_clmul.h"
#else
static inline bool rove_vector_short(u32 *crc, const void *src, size_t len)
{
	return false;
}

static inline bool rove_vector_crc(u32 *crc, const void *src, size_t len)
{
	return false;
}

static inline bool rove_vector_copy(u32 *crc, void *dst, const void *src, size_t len)
{
	return false;
}

static inline bool rove_vector_beside(u32 *crc, const void *src, size_t len, void *dst,
				      const void *from)
{
	return false;
}

static inline bool rove_vector_move(void *dst, const void *src, size_t len)
{
	return false;
}
#endif

/*
 * Once there have been enough bytes, an FPU section is opened. It stays open for
 * all the packets of a train, until rove_crc32_end_fpu(). Do not sleep in between.
 * On PREEMPT_RT it never stays open.
 */
struct rove_crc32 {
	u32 value;		/* the raw register, as for crc32_le() */
	u32 without_fpu;	/* bytes since rove_crc32_end_fpu(); initially 0 */
	bool in_fpu;		/* initially false */
};

void rove_crc32_slow(struct rove_crc32 *crc, void *dst, const void *src, size_t len,
		     size_t to_follow);
void rove_crc32_move_slow(struct rove_crc32 *crc, void *dst, const void *src, size_t len);
void rove_crc32_end_fpu(struct rove_crc32 *crc);

/* For a packet's headers, which @to_follow bytes of payload come after. */
static __always_inline void rove_crc32_headers(struct rove_crc32 *crc, const void *data,
					       size_t len, size_t to_follow)
{
	if (!likely(crc->in_fpu && rove_vector_short(&crc->value, data, len)))
		rove_crc32_slow(crc, NULL, data, len, to_follow);
}

static __always_inline void rove_crc32_update(struct rove_crc32 *crc, const void *data, size_t len)
{
	if (!likely(crc->in_fpu && rove_vector_crc(&crc->value, data, len)) && len)
		rove_crc32_slow(crc, NULL, data, len, 0);
}

/* The CRC is that of the bytes in @dst, even if @src changes meanwhile. */
static __always_inline void rove_crc32_copy(struct rove_crc32 *crc, void *dst, const void *src,
					    size_t len)
{
	if (!likely(crc->in_fpu && rove_vector_copy(&crc->value, dst, src, len)))
		rove_crc32_slow(crc, dst, src, len, 0);
}

/* A memcpy() that shares the FPU section. */
static __always_inline void rove_crc32_move(struct rove_crc32 *crc, void *dst, const void *src,
					    size_t len)
{
	if (len < ROVE_VECTOR_MOVE_MIN_LEN)
		memcpy(dst, src, len);
	else if (!likely(crc->in_fpu && rove_vector_move(dst, src, len)))
		rove_crc32_move_slow(crc, dst, src, len);
}

/* Adds @data to the CRC, and in the same pass copies as many other bytes to @dst. */
static __always_inline void rove_crc32_beside(struct rove_crc32 *crc, const void *data, size_t len,
					      void *dst, const void *from)
{
	if (likely(crc->in_fpu && rove_vector_beside(&crc->value, data, len, dst, from)))
		return;
	rove_crc32_slow(crc, NULL, data, len, 0);
	rove_crc32_move_slow(crc, dst, from, len);
}

#endif /* ROVE_PROTO_CRC32_H */
