// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "proto/crc32.c"

#define POLYNOMIAL 0xedb88320

enum crc_variant crc_variant;
static uint32_t table[256];

__attribute__((constructor)) static void fill_table(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
		table[byte] = crc;
	}
}

uint32_t crc_by_table(uint32_t crc, const void *data, size_t len)
{
	for (const uint8_t *byte = data; len--; byte++)
		crc = crc >> 8 ^ table[(crc ^ *byte) & 0xff];
	return crc;
}

static enum crc_variant best_variant(void)
{
#ifdef CONFIG_X86_64
	if (!__builtin_cpu_supports("pclmul") || !__builtin_cpu_supports("sse4.1"))
		return CRC_PLAIN;
	if (!__builtin_cpu_supports("vpclmulqdq") || !__builtin_cpu_supports("avx2"))
		return CRC_CLMUL;
	return __builtin_cpu_supports("avx512f") ? CRC_AVX512 : CRC_AVX2;
#else
	return CRC_PLAIN;
#endif
}

bool crc_choose(enum crc_variant variant)
{
	if (variant > best_variant())
		return false;
	crc_variant = variant;
	return true;
}

static struct rove_crc32 in_mid_train(uint32_t value)
{
	return (struct rove_crc32){ .value = value, .in_fpu = crc_variant != CRC_PLAIN };
}

uint32_t crc_headers(uint32_t value, const void *data, size_t len)
{
	struct rove_crc32 crc = in_mid_train(value);

	rove_crc32_headers(&crc, data, len, 0);
	return crc.value;
}

uint32_t crc_update(uint32_t value, const void *data, size_t len)
{
	struct rove_crc32 crc = in_mid_train(value);

	rove_crc32_update(&crc, data, len);
	return crc.value;
}

uint32_t crc_copy(uint32_t value, void *dst, const void *src, size_t len)
{
	struct rove_crc32 crc = in_mid_train(value);

	rove_crc32_copy(&crc, dst, src, len);
	return crc.value;
}

void crc_move(void *dst, const void *src, size_t len)
{
	struct rove_crc32 crc = in_mid_train(0);

	rove_crc32_move(&crc, dst, src, len);
}

uint32_t crc_beside(uint32_t value, const void *data, size_t len, void *dst, const void *from)
{
	struct rove_crc32 crc = in_mid_train(value);

	rove_crc32_beside(&crc, data, len, dst, from);
	return crc.value;
}
