/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_PROTO_CRC32_CLMUL_H
#define ROVE_PROTO_CRC32_CLMUL_H

#include <linux/linkage.h>
#include <linux/types.h>

/* @len is a multiple of the block, and at least the minimum. */
#define ROVE_CLMUL_BLOCK	16
#define ROVE_CLMUL_MIN_LEN	64

asmlinkage u32 rove_crc32_clmul(u32 crc, const void *src, size_t len);
asmlinkage u32 rove_crc32_clmul_copy(u32 crc, const void *src, size_t len, void *dst);

/* @len is a multiple of the block, and not 0. */
#define ROVE_SSE_MOVE_BLOCK	128

asmlinkage void rove_sse_move(void *dst, const void *src, size_t len);

#endif /* ROVE_PROTO_CRC32_CLMUL_H */
