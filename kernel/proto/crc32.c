// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * On x86-64, crc32_le() is a table, and the crypto API's carry-less multiply
 * can neither copy nor share an FPU section, so rove brings its own. Elsewhere
 * crc32_le() already uses what the CPU has.
 */
#include <linux/crc32.h>
#include <linux/kasan-checks.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/crc32.h"

#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#include "proto/crc32_clmul.h"

/* Below this the table is done before the FPU registers are saved. */
#define FPU_WORTHWHILE_LEN	256

static bool clmul_ready(struct rove_crc32 *crc, size_t len)
{
	if (crc->in_fpu)
		return len >= ROVE_CLMUL_MIN_LEN;
	if (len < FPU_WORTHWHILE_LEN || !static_cpu_has(X86_FEATURE_PCLMULQDQ) ||
	    !irq_fpu_usable())
		return false;

	kernel_fpu_begin();
	crc->in_fpu = true;
	return true;
}

/* Copies too, unless @dst is NULL. Return: how many of the bytes it took. */
static size_t crc32_arch(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	if (!clmul_ready(crc, len))
		return 0;

	len = round_down(len, ROVE_CLMUL_BLOCK);
	kasan_check_read(src, len);
	if (dst) {
		kasan_check_write(dst, len);
		crc->value = rove_crc32_clmul_copy(crc->value, src, len, dst);
	} else {
		crc->value = rove_crc32_clmul(crc->value, src, len);
	}
	return len;
}

/* Without fast string moves, memcpy() takes eight bytes at a time; SSE takes sixteen. */
static bool move_arch(const struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	size_t last = len - ROVE_SSE_MOVE_BLOCK;

	if (len < ROVE_SSE_MOVE_BLOCK || !crc->in_fpu || static_cpu_has(X86_FEATURE_FSRM))
		return false;

	kasan_check_read(src, len);
	kasan_check_write(dst, len);
	rove_sse_move(dst, src, round_down(len, ROVE_SSE_MOVE_BLOCK));
	/* The rest, as one more block that overlaps the others. */
	if (len % ROVE_SSE_MOVE_BLOCK)
		rove_sse_move(dst + last, src + last, ROVE_SSE_MOVE_BLOCK);
	return true;
}

void rove_crc32_rest(struct rove_crc32 *crc)
{
	if (crc->in_fpu)
		kernel_fpu_end();
	crc->in_fpu = false;
}
#else
static size_t crc32_arch(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	return 0;
}

static bool move_arch(const struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	return false;
}

void rove_crc32_rest(struct rove_crc32 *crc)
{
}
#endif

void rove_crc32_update(struct rove_crc32 *crc, const void *data, size_t len)
{
	size_t done = crc32_arch(crc, NULL, data, len);

	if (done < len)
		crc->value = crc32_le(crc->value, data + done, len - done);
}

/* The CRC is that of the bytes in @dst, even if @src changes meanwhile. */
void rove_crc32_copy(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	size_t done = crc32_arch(crc, dst, src, len);

	if (done < len) {
		memcpy(dst + done, src + done, len - done);
		crc->value = crc32_le(crc->value, dst + done, len - done);
	}
}

/* A memcpy() of bytes that have just been checked. It profits from an open FPU section. */
void rove_crc32_move(const struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	if (!move_arch(crc, dst, src, len))
		memcpy(dst, src, len);
}
