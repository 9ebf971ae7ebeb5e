/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * CRC-32 in ordinary registers, for an x86-64 without carry-less multiply. That
 * is the default CPU of many virtual machines.
 *
 * x^300 + x^155 + x^117 + x^89 + 1 is a multiple of the CRC's polynomial. So a
 * bit of the message may be cleared, and added to those that come 145, 183, 211
 * and 300 bits later, without changing the CRC. Done a word at a time, that
 * leaves only the last five words for the table.
 */
#ifndef ROVE_PROTO_CRC32_SHIFT_H
#define ROVE_PROTO_CRC32_SHIFT_H

#include <linux/crc32.h>
#include <linux/string.h>
#include <linux/types.h>

#define ROVE_SHIFT_REACH	(5 * sizeof(u64))

/* A word that is moved @bits on lands across two words. */
static __always_inline u64 rove_near_part(u64 word, unsigned int bits)
{
	return word << (bits % 64);
}

static __always_inline u64 rove_far_part(u64 word, unsigned int bits)
{
	return word >> (64 - bits % 64);
}

/* @len is a multiple of eight, and at least ROVE_SHIFT_REACH. Copies too, if @copy. */
static __always_inline u32 rove_shift_crc(u32 crc, void *dst, const void *src, size_t len,
					  bool copy)
{
	/* What is yet to be added to this word and to the next four. */
	u64 due0 = crc, due1 = 0, due2 = 0, due3 = 0, due4 = 0;
	u64 word, last[5];
	size_t at;

	for (at = 0; at < len - ROVE_SHIFT_REACH; at += sizeof(word)) {
		word = READ_ONCE(*(const u64 *)(src + at));
		if (copy)
			*(u64 *)(dst + at) = word;
		word ^= due0;
		due0 = due1;
		due1 = due2 ^ rove_near_part(word, 145) ^ rove_near_part(word, 183);
		due2 = due3 ^ rove_far_part(word, 145) ^ rove_far_part(word, 183) ^
		       rove_near_part(word, 211);
		due3 = due4 ^ rove_far_part(word, 211) ^ rove_near_part(word, 300);
		due4 = rove_far_part(word, 300);
	}

	memcpy(last, src + at, sizeof(last));
	barrier();	/* the source may be changing, so read it only once */
	if (copy)
		memcpy(dst + at, last, sizeof(last));
	last[0] ^= due0;
	last[1] ^= due1;
	last[2] ^= due2;
	last[3] ^= due3;
	last[4] ^= due4;
	return crc32_le(0, (const u8 *)last, sizeof(last));
}

#endif /* ROVE_PROTO_CRC32_SHIFT_H */
