/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's CRC routines, for a program. A CRC is the raw register, as in the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum crc_variant { CRC_PLAIN, CRC_CLMUL, CRC_AVX2, CRC_AVX512 };

/* Returns false if this CPU lacks it. */
bool crc_choose(enum crc_variant variant);

uint32_t crc_by_table(uint32_t crc, const void *data, size_t len);

/* These run as in mid-train, with the FPU section open. */
uint32_t crc_headers(uint32_t crc, const void *data, size_t len);
uint32_t crc_update(uint32_t crc, const void *data, size_t len);
uint32_t crc_copy(uint32_t crc, void *dst, const void *src, size_t len);
uint32_t crc_beside(uint32_t crc, const void *data, size_t len, void *dst, const void *from);
void crc_move(void *dst, const void *src, size_t len);

#ifdef __cplusplus
}
#endif
