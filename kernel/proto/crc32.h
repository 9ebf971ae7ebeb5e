/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ethernet's CRC-32 at the best speed that the CPU has, with or without a copy. */
#ifndef ROVE_PROTO_CRC32_H
#define ROVE_PROTO_CRC32_H

#include <linux/types.h>

/*
 * The first long update opens an FPU section, and it stays open for all the
 * packets of a train, until rove_crc32_rest(). Do not sleep in between.
 */
struct rove_crc32 {
	u32 value;	/* the raw register, as for crc32_le() */
	bool in_fpu;	/* initially false */
};

void rove_crc32_update(struct rove_crc32 *crc, const void *data, size_t len);
void rove_crc32_copy(struct rove_crc32 *crc, void *dst, const void *src, size_t len);
void rove_crc32_move(const struct rove_crc32 *crc, void *dst, const void *src, size_t len);
void rove_crc32_rest(struct rove_crc32 *crc);

#endif /* ROVE_PROTO_CRC32_H */
