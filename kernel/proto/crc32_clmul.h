/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* x86-64's vector routines. They need an open FPU section. */
#ifndef ROVE_PROTO_CRC32_CLMUL_H
#define ROVE_PROTO_CRC32_CLMUL_H

#include <asm/cpufeature.h>
#include <linux/kasan-checks.h>
#include <linux/linkage.h>
#include <linux/types.h>

#define ROVE_CLMUL_MIN_LEN	16

asmlinkage u32 rove_clmul_short(u32 crc, const void *src, size_t len);
asmlinkage u32 rove_clmul_crc(u32 crc, const void *src, size_t len);
asmlinkage u32 rove_clmul_copy(u32 crc, const void *src, size_t len, void *dst);
asmlinkage u32 rove_clmul_beside(u32 crc, const void *src, size_t len, void *dst, const void *from);
asmlinkage u32 rove_avx2_crc(u32 crc, const void *src, size_t len);
asmlinkage u32 rove_avx2_copy(u32 crc, const void *src, size_t len, void *dst);
asmlinkage u32 rove_avx2_beside(u32 crc, const void *src, size_t len, void *dst, const void *from);
asmlinkage u32 rove_avx512_crc(u32 crc, const void *src, size_t len);
asmlinkage u32 rove_avx512_copy(u32 crc, const void *src, size_t len, void *dst);
asmlinkage u32 rove_avx512_beside(u32 crc, const void *src, size_t len, void *dst,
				  const void *from);
asmlinkage void rove_sse_move(void *dst, const void *src, size_t len);
asmlinkage void rove_avx2_move(void *dst, const void *src, size_t len);

static __always_inline bool rove_clmul_is_wide(void)
{
	return cpu_feature_enabled(X86_FEATURE_VPCLMULQDQ) && cpu_feature_enabled(X86_FEATURE_AVX2);
}

/* BF16 marks the CPUs that keep their clock speed under 512-bit work: not Ice or Tiger Lake. */
static __always_inline bool rove_clmul_is_widest(void)
{
	return cpu_feature_enabled(X86_FEATURE_AVX512F) &&
	       cpu_feature_enabled(X86_FEATURE_AVX512_BF16);
}

/* Each of these returns false, and does nothing, if it is not the best for @len bytes. */
static __always_inline bool rove_vector_short(u32 *crc, const void *src, size_t len)
{
	if (len < ROVE_CLMUL_MIN_LEN)
		return false;

	kasan_check_read(src, len);
	*crc = rove_clmul_short(*crc, src, len);
	return true;
}

static __always_inline bool rove_vector_crc(u32 *crc, const void *src, size_t len)
{
	if (len < ROVE_CLMUL_MIN_LEN)
		return false;

	kasan_check_read(src, len);
	if (!rove_clmul_is_wide())
		*crc = rove_clmul_crc(*crc, src, len);
	else if (!rove_clmul_is_widest())
		*crc = rove_avx2_crc(*crc, src, len);
	else
		*crc = rove_avx512_crc(*crc, src, len);
	return true;
}

static __always_inline bool rove_vector_copy(u32 *crc, void *dst, const void *src, size_t len)
{
	if (len < ROVE_CLMUL_MIN_LEN)
		return false;

	kasan_check_read(src, len);
	kasan_check_write(dst, len);
	if (!rove_clmul_is_wide())
		*crc = rove_clmul_copy(*crc, src, len, dst);
	else if (!rove_clmul_is_widest())
		*crc = rove_avx2_copy(*crc, src, len, dst);
	else
		*crc = rove_avx512_copy(*crc, src, len, dst);
	return true;
}

static __always_inline bool rove_vector_beside(u32 *crc, const void *src, size_t len, void *dst,
					       const void *from)
{
	if (len < ROVE_CLMUL_MIN_LEN)
		return false;

	kasan_check_read(src, len);
	kasan_check_read(from, len);
	kasan_check_write(dst, len);
	if (!rove_clmul_is_wide())
		*crc = rove_clmul_beside(*crc, src, len, dst, from);
	else if (!rove_clmul_is_widest())
		*crc = rove_avx2_beside(*crc, src, len, dst, from);
	else
		*crc = rove_avx512_beside(*crc, src, len, dst, from);
	return true;
}

/*
 * memcpy() takes eight bytes at a time, or is a string move. On Zen 3 and Ice Lake that is
 * many times slower between addresses that nearly agree in their low bits.
 */
static __always_inline bool rove_vector_move(void *dst, const void *src, size_t len)
{
	if (len < ROVE_VECTOR_MOVE_MIN_LEN)
		return false;

	kasan_check_read(src, len);
	kasan_check_write(dst, len);
	if (cpu_feature_enabled(X86_FEATURE_AVX2))
		rove_avx2_move(dst, src, len);
	else
		rove_sse_move(dst, src, len);
	return true;
}

#endif /* ROVE_PROTO_CRC32_CLMUL_H */
