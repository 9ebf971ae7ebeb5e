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

#include "proto/crc32_shift.h"

/* For fewer bytes than this, the table is done in less time than saving the FPU registers takes. */
#define FPU_WORTHWHILE_LEN	256
/* For fewer bytes than this, the vector code would leave too much of the work to the table. */
#define SHIFT_WORTHWHILE_LEN	128

static __always_inline bool crc32_begin_fpu(struct rove_crc32 *crc, size_t expected)
{
	if (crc->in_fpu)
		return true;
	if (crc->without_fpu + expected < FPU_WORTHWHILE_LEN ||
	    !cpu_feature_enabled(X86_FEATURE_PCLMULQDQ) || !boot_cpu_has(X86_FEATURE_XMM4_1) ||
	    !irq_fpu_usable())
		return false;

	kernel_fpu_begin();
	crc->in_fpu = true;
	return true;
}

void rove_crc32_end_fpu(struct rove_crc32 *crc)
{
	if (crc->in_fpu)
		kernel_fpu_end();
	crc->in_fpu = false;
	crc->without_fpu = 0;
}

/* Return: how many bytes it took. */
static size_t crc32_by_shifts(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	if (len < SHIFT_WORTHWHILE_LEN)
		return 0;

	len -= len % sizeof(u64);
	crc->value = dst ? rove_shift_crc(crc->value, dst, src, len, true) :
			   rove_shift_crc(crc->value, NULL, src, len, false);
	return len;
}
#else
static bool crc32_begin_fpu(struct rove_crc32 *crc, size_t expected)
{
	return false;
}

void rove_crc32_end_fpu(struct rove_crc32 *crc)
{
}

static size_t crc32_by_shifts(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	return 0;
}
#endif

static __always_inline void crc32_any(struct rove_crc32 *crc, void *dst, const void *src,
				      size_t len, size_t to_follow)
{
	size_t taken;

	if (crc32_begin_fpu(crc, len + to_follow) &&
	    (dst ? rove_vector_copy(&crc->value, dst, src, len) :
		   rove_vector_crc(&crc->value, src, len)))
		return;

	crc->without_fpu += len;
	taken = crc32_by_shifts(crc, dst, src, len);
	src += taken;
	len -= taken;
	if (dst)
		src = memcpy(dst + taken, src, len);
	crc->value = crc32_le(crc->value, src, len);
}

/* For a few bytes, or outside an FPU section. Copies too, unless @dst is NULL. */
void rove_crc32_slow(struct rove_crc32 *crc, void *dst, const void *src, size_t len,
		     size_t to_follow)
{
	/*
	 * On PREEMPT_RT an FPU section disables preemption, while the spinlocks
	 * and allocations between two packets may sleep. So it ends with the call.
	 */
	crc32_any(crc, dst, src, len, IS_ENABLED(CONFIG_PREEMPT_RT) ? 0 : to_follow);
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rove_crc32_end_fpu(crc);
}

void rove_crc32_move_slow(struct rove_crc32 *crc, void *dst, const void *src, size_t len)
{
	crc32_begin_fpu(crc, len);
	if (!(crc->in_fpu && rove_vector_move(dst, src, len)))
		memcpy(dst, src, len);
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rove_crc32_end_fpu(crc);
}
