// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * On x86-64, crc32_le() is a table, and the crypto API's carry-less multiply
 * can neither copy nor share an FPU section, so rove brings its own. Elsewhere
 * crc32_le() already uses what the CPU has, such as arm64's CRC instructions.
 */
#include <linux/crc32.h>
#include <linux/kernel.h>

#include "proto/crc32.h"

#ifdef CONFIG_X86_64
#include <asm/fpu/api.h>

/* Below this the table is done before the FPU registers are saved. */
#define FPU_WORTHWHILE_LEN	256

static bool enter_fpu(struct rove_crc32 *crc, size_t expected)
{
	if (crc->in_fpu || crc->by_table + expected < FPU_WORTHWHILE_LEN ||
	    !static_cpu_has(X86_FEATURE_PCLMULQDQ) || !boot_cpu_has(X86_FEATURE_XMM4_1) ||
	    !irq_fpu_usable())
		return false;

	kernel_fpu_begin();
	crc->in_fpu = true;
	return true;
}

void rove_crc32_rest(struct rove_crc32 *crc)
{
	if (crc->in_fpu)
		kernel_fpu_end();
	crc->in_fpu = false;
	crc->by_table = 0;
}
#else
static bool enter_fpu(struct rove_crc32 *crc, size_t expected)
{
	return false;
}

void rove_crc32_rest(struct rove_crc32 *crc)
{
}
#endif

/* For a few bytes, or outside an FPU section. Copies too, unless @dst is NULL. */
void rove_crc32_cold(struct rove_crc32 *crc, void *dst, const void *src, size_t len,
		     size_t to_follow)
{
	if (enter_fpu(crc, len + to_follow) &&
	    (dst ? rove_vector_copy(&crc->value, dst, src, len) :
		   rove_vector_crc(&crc->value, src, len)))
		return;

	if (dst)
		src = memcpy(dst, src, len);
	crc->value = crc32_le(crc->value, src, len);
	crc->by_table += len;
}
