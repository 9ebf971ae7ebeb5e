/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * CRC-32 by carry-less multiplication, optionally storing what it reads.
 *
 * A 128-bit lane is moved n bits further along the message by multiplying its
 * halves by x^(n+32) and x^(n-32) modulo the polynomial P, and is then added
 * to the data found there. Four lanes run side by side to hide the multiplier's
 * latency. At the end they fold into one, and Barrett reduction leaves 32 bits.
 *
 * The CRC is bit-reflected, so each constant is too, as a 33-bit number.
 */
#include <linux/linkage.h>

#define CRC	%edi
#define SRC	%rsi
#define LEN	%rdx
#define DST	%rcx
#define FACTORS	%xmm4
#define SCRATCH	%xmm5
#define DATA	%xmm6
#define LOW32	%xmm7

	.section .rodata
	.balign	16
.Lby_512_bits:
	.quad	0x154442bd4, 0x1c6e41596	/* x^544, x^480 */
.Lby_128_bits:
	.quad	0x1751997d0, 0x0ccaa009e	/* x^160, x^96 */
.Lby_64_bits:
	.quad	0x163cd6124, 0			/* x^64 */
.Lbarrett:
	.quad	0x1f7011641, 0x1db710641	/* x^64 / P, P */
.Llow32:
	.quad	0xffffffff, 0

.macro	take	copy, offset, reg
	movdqu	\offset(SRC), \reg
.if \copy
	movdqu	\reg, \offset(DST)
.endif
.endm

.macro	advance	copy, bytes
	add	$\bytes, SRC
.if \copy
	add	$\bytes, DST
.endif
.endm

/* lane = lane * FACTORS + addend */
.macro	fold	lane, addend
	movdqa	\lane, SCRATCH
	pclmulqdq $0x00, FACTORS, \lane
	pclmulqdq $0x11, FACTORS, SCRATCH
	pxor	\addend, \lane
	pxor	SCRATCH, \lane
.endm

.macro	fold_in	copy, offset, lane
	take	\copy, \offset, DATA
	fold	\lane, DATA
.endm

.macro	round	copy, offset
	fold_in	\copy, \offset, %xmm0
	fold_in	\copy, (\offset+16), %xmm1
	fold_in	\copy, (\offset+32), %xmm2
	fold_in	\copy, (\offset+48), %xmm3
.endm

/* %eax = the CRC of the 128 bits in %xmm0. FACTORS holds .Lby_128_bits. */
.macro	reduce
	movdqa	.Llow32(%rip), LOW32

	movdqa	%xmm0, SCRATCH			/* to 96 bits */
	pclmulqdq $0x10, FACTORS, SCRATCH
	psrldq	$8, %xmm0
	pxor	SCRATCH, %xmm0

	movdqa	%xmm0, SCRATCH			/* to 64 */
	pand	LOW32, SCRATCH
	pclmulqdq $0x00, .Lby_64_bits(%rip), SCRATCH
	psrldq	$4, %xmm0
	pxor	SCRATCH, %xmm0

	movdqa	%xmm0, SCRATCH			/* the quotient by P */
	pand	LOW32, SCRATCH
	pclmulqdq $0x00, .Lbarrett(%rip), SCRATCH
	pand	LOW32, SCRATCH
	pclmulqdq $0x10, .Lbarrett(%rip), SCRATCH
	pxor	SCRATCH, %xmm0			/* and the remainder */
	movq	%xmm0, %rax
	shr	$32, %rax
.endm

.macro	crc32_body copy
	take	\copy, 0, %xmm0
	take	\copy, 16, %xmm1
	take	\copy, 32, %xmm2
	take	\copy, 48, %xmm3
	advance	\copy, 64
	movd	CRC, SCRATCH
	pxor	SCRATCH, %xmm0

	/* In the loop LEN runs 128 short of what is left, so that a borrow ends it. */
	movdqa	.Lby_512_bits(%rip), FACTORS
	sub	$192, LEN
	jb	.Llast_round\@
.Ltwo_rounds\@:
	round	\copy, 0
	round	\copy, 64
	advance	\copy, 128
	sub	$128, LEN
	jae	.Ltwo_rounds\@
.Llast_round\@:
	add	$128, LEN
	cmp	$64, LEN
	jb	.Lmerge\@
	round	\copy, 0
	advance	\copy, 64
	sub	$64, LEN

.Lmerge\@:
	movdqa	.Lby_128_bits(%rip), FACTORS
	fold	%xmm0, %xmm1
	fold	%xmm0, %xmm2
	fold	%xmm0, %xmm3
	test	LEN, LEN
	jz	.Lreduce\@
.Lone_lane\@:
	fold_in	\copy, 0, %xmm0
	advance	\copy, 16
	sub	$16, LEN
	jnz	.Lone_lane\@

.Lreduce\@:
	reduce
	RET
.endm

	.text
SYM_FUNC_START(rove_crc32_clmul)
	crc32_body 0
SYM_FUNC_END(rove_crc32_clmul)

SYM_FUNC_START(rove_crc32_clmul_copy)
	crc32_body 1
SYM_FUNC_END(rove_crc32_clmul_copy)

SYM_FUNC_START(rove_sse_move)
.Lmove:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu	16 * \n(SRC), %xmm\n
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu	%xmm\n, 16 * \n(%rdi)
.endr
	add	$128, SRC
	add	$128, %rdi
	sub	$128, LEN
	jnz	.Lmove
	RET
SYM_FUNC_END(rove_sse_move)
