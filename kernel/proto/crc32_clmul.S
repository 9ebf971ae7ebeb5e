/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * CRC-32 by carry-less multiplication. The multiplier is the limit, so a copy that runs
 * beside it costs nothing. With copy=1 that is of what it reads, and with copy=2 of as
 * many other bytes.
 *
 * A 128-bit lane is moved n bits further along the message by multiplying its
 * halves by x^(n+32) and x^(n-32) modulo the polynomial P, and is then added
 * to the data found there. Lanes run side by side to hide the multiplier's
 * latency. At the end they fold into one, and Barrett reduction leaves 32 bits.
 *
 * The CRC is bit-reflected, so each constant is too, as a 33-bit number.
 */
#include <linux/linkage.h>

#define CRC	%edi
#define SRC	%rsi	/* these three are moved to the end of the data */
#define DST	%rcx
#define OTHER	%r8
#define POS	%rdx	/* at first the length; then, from the end, where the next step ends */
#define FACTORS	%xmm4
#define SCRATCH	%xmm5
#define DATA	%xmm6
#define SHIFT	%xmm7

	.section .rodata
	.balign	16
.Lby_2048_bits:
	.quad	0x11542778a, 0x1322d1430	/* x^2080, x^2016 */
.Lby_1024_bits:
	.quad	0x1e88ef372, 0x14a7fe880	/* x^1056, x^992 */
.Lby_512_bits:
	.quad	0x154442bd4, 0x1c6e41596	/* x^544, x^480 */
.Lby_128_bits:
	.quad	0x1751997d0, 0x0ccaa009e	/* x^160, x^96 */
.Lbarrett:
	.quad	0xb4e5b025f7011641, 0x1db710641	/* x^95 / P in 64 bits, P */
/* A window on this shifts a lane by whole bytes. */
.Lshifts:
	.fill	16, 1, 0x80
	.byte	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.fill	16, 1, 0x80

.macro	move_other copy, offset, reg, move=movdqu
.if \copy == 2
	\move	\offset(OTHER, POS), \reg
	\move	\reg, \offset(DST, POS)
.endif
.endm

.macro	take	copy, offset, reg, move=movdqu
	move_other \copy, \offset, \reg, \move
	\move	\offset(SRC, POS), \reg
.if \copy == 1
	\move	\reg, \offset(DST, POS)
.endif
.endm

/* lane = lane * FACTORS + addend */
.macro	fold	lane, addend:vararg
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

/* What is only read has been aligned, and so needs no load of its own. */
.macro	round	copy, lanes, offset
.irp n, 0, 1, 2, 3
.if (\copy == 1) || (\lanes > 4)
	fold_in	\copy, (\offset+16*\n), %xmm\n
.else
	move_other \copy, (\offset+16*\n), DATA
	fold	%xmm\n, (\offset+16*\n)(SRC, POS)
.endif
.endr
.endm

.macro	fold_ymm lane, addend
	vpclmulqdq $0x11, %ymm4, \lane, %ymm5
	vpclmulqdq $0x00, %ymm4, \lane, \lane
	vpxor	\addend, %ymm5, %ymm5
	vpxor	%ymm5, \lane, \lane
.endm

/* Takes 256 bytes or more with eight lanes, and leaves four, with POS behind what it took. */
.macro	eight_lanes copy
.irp n, 0, 1, 2, 3
	take	\copy, (32*\n), %ymm\n, vmovdqu
.endr
	vmovd	CRC, %xmm5
	vpxor	%ymm5, %ymm0, %ymm0
	vbroadcasti128 .Lby_1024_bits(%rip), %ymm4
	add	$256, POS
.Lwide\@:
.irp n, 0, 1, 2, 3
	take	\copy, (32*\n-128), %ymm6, vmovdqu
	fold_ymm %ymm\n, %ymm6
.endr
	add	$128, POS
	jle	.Lwide\@
	sub	$128, POS

	vbroadcasti128 .Lby_512_bits(%rip), %ymm4
	fold_ymm %ymm0, %ymm2
	fold_ymm %ymm1, %ymm3
	vmovdqa	%xmm1, %xmm2
	vextracti128 $1, %ymm1, %xmm3
	vextracti128 $1, %ymm0, %xmm1
	vzeroupper
.endm

.macro	fold_zmm lane, addend
	vpclmulqdq $0x11, %zmm4, \lane, %zmm5
	vpclmulqdq $0x00, %zmm4, \lane, \lane
	vpternlogq $0x96, \addend, %zmm5, \lane	/* XOR of all three */
.endm

/* Takes 256 bytes or more with sixteen lanes, and leaves four and less than a round. */
.macro	sixteen_lanes copy
.irp n, 0, 1, 2, 3
	take	\copy, (64*\n), %zmm\n, vmovdqu64
.endr
	vmovd	CRC, %xmm5
	vpxorq	%zmm5, %zmm0, %zmm0
	add	$256 + 256, POS
	jg	.Lto_four\@
	vbroadcasti32x4 .Lby_2048_bits(%rip), %zmm4
.Lsixteen\@:
.irp n, 0, 1, 2, 3
	take	\copy, (64*\n-256), %zmm6, vmovdqu64
	fold_zmm %zmm\n, %zmm6
.endr
	add	$256, POS
	jle	.Lsixteen\@

.Lto_four\@:
	vbroadcasti32x4 .Lby_1024_bits(%rip), %zmm4
	fold_zmm %zmm0, %zmm2
	fold_zmm %zmm1, %zmm3
	vbroadcasti32x4 .Lby_512_bits(%rip), %zmm4
	fold_zmm %zmm0, %zmm1
	sub	$256 - 64, POS
	jg	.Lsplit\@
.Lfour\@:
	take	\copy, -64, %zmm6, vmovdqu64
	fold_zmm %zmm0, %zmm6
	add	$64, POS
	jle	.Lfour\@

.Lsplit\@:
.irp n, 1, 2, 3
	vextracti32x4 $\n, %zmm0, %xmm\n
.endr
	vzeroupper
.endm

/*
 * Adds 16 - @gap bytes, which are at the top of the 16 before @end. As many
 * move out of the bottom of the lane, and are folded forward.
 */
.macro	odd_bytes end, gap
	lea	.Lshifts+16(%rip), %rax
	sub	\gap, %rax
	movdqa	%xmm0, %xmm1
	movdqu	(%rax), SHIFT
	pshufb	SHIFT, %xmm0
	movdqu	16(%rax), SHIFT
	pshufb	SHIFT, %xmm1
	pxor	%xmm2, %xmm2
	pcmpgtb	SHIFT, %xmm2
	movdqu	-16(\end), DATA
	pand	%xmm2, DATA
	por	%xmm1, DATA
	fold	%xmm0, DATA
.endm

/* Adds up to 15 bytes to the first lane, so that those after it are aligned. */
.macro	align_source
	lea	(SRC, POS), %r10
	and	$15, %r10d
	jz	.Laligned\@
	sub	%r10, POS
	add	$16, POS
	lea	16(SRC, POS), %r9
	movdqa	.Lby_128_bits(%rip), FACTORS
	odd_bytes %r9, %r10
.Laligned\@:
.endm

/* %eax = the CRC of the 128 bits in %xmm0. FACTORS holds .Lby_128_bits. */
.macro	reduce
	movdqa	%xmm0, SCRATCH			/* to 96 bits */
	pclmulqdq $0x10, FACTORS, SCRATCH
	psrldq	$8, %xmm0
	pxor	SCRATCH, %xmm0

	movdqa	%xmm0, SCRATCH			/* the quotient by P */
	pclmulqdq $0x00, .Lbarrett(%rip), SCRATCH
	pclmulqdq $0x10, .Lbarrett(%rip), SCRATCH
	pxor	SCRATCH, %xmm0			/* and the remainder */
	pextrd	$2, %xmm0, %eax
.endm

.macro	crc32_body copy, lanes
	add	POS, SRC
.if \copy == 1
	/* Stored first and read back last, so that the CRC is that of the copy. */
	add	POS, DST
	movdqu	-16(SRC), DATA
	movdqu	DATA, -16(DST)
.elseif \copy == 2
	add	POS, DST
	add	POS, OTHER
	movdqu	-16(OTHER), DATA
	movdqu	DATA, -16(DST)
.endif
	neg	POS
.if \lanes > 4
	cmp	$-256, POS
	jg	.Lnarrow\@
.if \lanes == 16
	sixteen_lanes \copy
.else
	eight_lanes \copy
	add	$64, POS
	jle	.Lone_round\@
.endif
	jmp	.Lmerge\@
.Lnarrow\@:
.endif
	take	\copy, 0, %xmm0
	movd	CRC, SCRATCH
	pxor	SCRATCH, %xmm0

.if \lanes > 1
	cmp	$-(64 + 15), POS
	jg	.Lshort\@
.if (\copy != 1) && (\lanes == 4)
	move_other \copy, 16, DATA
	align_source
.endif
	take	\copy, 16, %xmm1
	take	\copy, 32, %xmm2
	take	\copy, 48, %xmm3
	movdqa	.Lby_512_bits(%rip), FACTORS
	add	$64 + 256, POS
.if \lanes == 4
	jg	.Lrest\@
.Lfour_rounds\@:
.irp offset, -256, -192, -128, -64
	round	\copy, \lanes, \offset
.endr
	add	$256, POS
	jle	.Lfour_rounds\@
.endif
.Lrest\@:
	sub	$256 - 64, POS
	jg	.Lmerge\@
.Lone_round\@:
	round	\copy, \lanes, -64
	add	$64, POS
	jle	.Lone_round\@
.Lmerge\@:
	movdqa	.Lby_128_bits(%rip), FACTORS
	fold	%xmm0, %xmm1
	fold	%xmm0, %xmm2
	fold	%xmm0, %xmm3
	sub	$64 - 16, POS
	jg	.Lend\@
	jmp	.Lone_lane\@
.endif

.Lshort\@:
	movdqa	.Lby_128_bits(%rip), FACTORS
	add	$16 + 16, POS
	jg	.Lend\@
.Lone_lane\@:
	fold_in	\copy, -16, %xmm0
	add	$16, POS
	jle	.Lone_lane\@
.Lend\@:
	cmp	$16, POS
	je	.Lreduce\@
.if \copy == 1
	odd_bytes DST, POS
.else
	odd_bytes SRC, POS
.endif
.Lreduce\@:
	reduce
	RET
.endm

	.text
SYM_FUNC_START(rove_clmul_short)
	crc32_body 0, 1
SYM_FUNC_END(rove_clmul_short)

SYM_FUNC_START(rove_clmul_crc)
	crc32_body 0, 4
SYM_FUNC_END(rove_clmul_crc)

SYM_FUNC_START(rove_clmul_copy)
	crc32_body 1, 4
SYM_FUNC_END(rove_clmul_copy)

SYM_FUNC_START(rove_clmul_beside)
	crc32_body 2, 4
SYM_FUNC_END(rove_clmul_beside)

SYM_FUNC_START(rove_avx2_crc)
	crc32_body 0, 8
SYM_FUNC_END(rove_avx2_crc)

SYM_FUNC_START(rove_avx2_copy)
	crc32_body 1, 8
SYM_FUNC_END(rove_avx2_copy)

SYM_FUNC_START(rove_avx2_beside)
	crc32_body 2, 8
SYM_FUNC_END(rove_avx2_beside)

SYM_FUNC_START(rove_avx512_crc)
	crc32_body 0, 16
SYM_FUNC_END(rove_avx512_crc)

SYM_FUNC_START(rove_avx512_copy)
	crc32_body 1, 16
SYM_FUNC_END(rove_avx512_copy)

SYM_FUNC_START(rove_avx512_beside)
	crc32_body 2, 16
SYM_FUNC_END(rove_avx512_beside)

.macro	move_block
.irp half, 0, 128
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu	\half + 16 * \n(SRC, %rax), %xmm\n
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu	%xmm\n, \half + 16 * \n(%rdi, %rax)
.endr
.endr
.endm

/* The last block overlaps the one before it. */
SYM_FUNC_START(rove_sse_move)
	xor	%eax, %eax
	sub	$256, %rdx
	jz	.Llast_block
.Lblock:
	move_block
	add	$256, %rax
	cmp	%rdx, %rax
	jb	.Lblock
	mov	%rdx, %rax
.Llast_block:
	move_block
	RET
SYM_FUNC_END(rove_sse_move)

.macro	move_ymms at, store
.irp n, 0, 1, 2, 3
	vmovdqu	32 * \n(SRC, \at), %ymm\n
.endr
.irp n, 0, 1, 2, 3
	\store	%ymm\n, 32 * \n(%rdi, \at)
.endr
.endm

/*
 * Both ends go first, and then blocks that are aligned in the destination. A load waits for
 * an earlier store whose address has the same low twelve bits. So if the destination is just
 * ahead of the source in those, the blocks go backwards.
 */
SYM_FUNC_START(rove_avx2_move)
	vmovdqu	(SRC), %ymm0
	vmovdqu	%ymm0, (%rdi)
	lea	-128(%rdx), %rax
	move_ymms %rax, vmovdqu

	mov	%edi, %eax
	neg	%eax
	and	$31, %eax
	sub	%rax, %rdx
	dec	%rdx
	and	$-128, %rdx
	mov	$128, %r8d
	mov	%edi, %ecx
	sub	%esi, %ecx
	test	$0xe00, %ecx
	jnz	.Lymm_block
	lea	-128(%rax, %rdx), %rax
	neg	%r8
.Lymm_block:
	move_ymms %rax, vmovdqa
	add	%r8, %rax
	sub	$128, %rdx
	jnz	.Lymm_block
	vzeroupper
	RET
SYM_FUNC_END(rove_avx2_move)
