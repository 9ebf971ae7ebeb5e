/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* As much of the kernel as the CRC routines need, so that a program can hold them unchanged. */
#ifdef __ASSEMBLER__
#define SYM_FUNC_START(name)	.globl name; .type name, @function; .balign 16; name:
#define SYM_FUNC_END(name)	.size name, . - name
#define RET			ret
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "support/crc/crc.h"

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#define asmlinkage
#define likely(condition)		__builtin_expect(!!(condition), 1)
#define barrier()			__asm__ volatile("" : : : "memory")
#define READ_ONCE(value)		(*(const volatile typeof(value) *)&(value))
#define kasan_check_read(bytes, len)	((void)0)
#define kasan_check_write(bytes, len)	((void)0)
#define irq_fpu_usable()		true
#define kernel_fpu_begin()		((void)0)
#define kernel_fpu_end()		((void)0)
#define crc32_le			crc_by_table

/* The CPU seems to have just what the chosen variant needs. */
extern enum crc_variant crc_variant;

#define cpu_feature_enabled(feature)	(feature)
#define IS_ENABLED(option)		0
#define boot_cpu_has(feature)		(feature)
#define X86_FEATURE_PCLMULQDQ		(crc_variant >= CRC_CLMUL)
#define X86_FEATURE_XMM4_1		(crc_variant >= CRC_CLMUL)
#define X86_FEATURE_VPCLMULQDQ		(crc_variant >= CRC_AVX2)
#define X86_FEATURE_AVX2		(crc_variant >= CRC_AVX2)
#define X86_FEATURE_AVX512F		(crc_variant >= CRC_AVX512)
#define X86_FEATURE_AVX512_BF16		(crc_variant >= CRC_AVX512)
#endif
