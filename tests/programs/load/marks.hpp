// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Instructions that do nothing, but tell the emulator what to count, and when to change CPUs.
#pragma once

#include <cstdint>

enum class Mark : uint32_t { start = 0x726f7630, stop };

// nopl MARK(%rax)
constexpr uint8_t mark_opcode[] = {0x0f, 0x1f, 0x80};

template <Mark value> void mark()
{
#ifdef __x86_64__
	asm volatile("nopl %c0(%%rax)" : : "i"(static_cast<uint32_t>(value)) : "memory");
#endif
}

inline void end_turn()
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}
