// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Times the module's copy-and-CRC routine beside memcpy() followed by ISA-L's CRC-32,
// and its receive copies at every alignment.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include <benchmark/benchmark.h>
#include <isa-l/crc.h>

#include "support/crc/crc.h"

namespace
{

// A payload follows a BTH. It is half a page on, as some CPUs' string moves are ten times slower
// between addresses that nearly agree in their low twelve bits.
constexpr size_t payload_offset = 2048 + 12;

alignas(4096) std::array<uint8_t, 4096> memory;
alignas(4096) std::array<uint8_t, 8192> packet;

template <typename Pass> void time(benchmark::State &state, const Pass &pass)
{
	const size_t len = state.range(0);

	for ([[maybe_unused]] auto iteration : state) {
		benchmark::DoNotOptimize(pass(&packet[payload_offset], memory.data(), len));
		benchmark::ClobberMemory();
	}
	state.SetBytesProcessed(state.iterations() * state.range(0));
}

void rove(benchmark::State &state, crc_variant variant)
{
	if (!crc_choose(variant))
		return state.SkipWithError("this CPU lacks the instructions");
	time(state, [](uint8_t *dst, const uint8_t *src, size_t len) {
		return crc_copy(~0U, dst, src, len);
	});
}

void memcpy_and_isal(benchmark::State &state)
{
	time(state, [](uint8_t *dst, const uint8_t *src, size_t len) {
		std::memcpy(dst, src, len);
		return crc32_gzip_refl(0, dst, len);
	});
}

// Times one packet at each distance from source to destination. Each is the least of some tries.
template <typename Pass> void at_every_alignment(benchmark::State &state, const Pass &pass)
{
	constexpr int tries = 8, repeats = 16;
	alignas(4096) static std::array<uint8_t, 12288> train;
	const size_t len = state.range(0);
	std::array<double, 4096> ns{};

	for (const crc_variant variant : {CRC_CLMUL, CRC_AVX2, CRC_AVX512})
		crc_choose(variant);
	ns.fill(1e9);
	for ([[maybe_unused]] auto iteration : state) {
		for (size_t turn = 0; turn < tries * ns.size(); turn++) {
			const size_t distance = turn % ns.size();
			const auto start = std::chrono::steady_clock::now();

			for (int i = 0; i < repeats; i++) {
				pass(&packet.at(distance), &train[12], len);
				benchmark::ClobberMemory();
			}
			const std::chrono::duration<double, std::nano> took =
				std::chrono::steady_clock::now() - start;

			ns.at(distance) = std::min(ns.at(distance), took.count() / repeats);
		}
	}
	state.counters["best_ns"] = std::ranges::min(ns);
	state.counters["worst_ns"] = std::ranges::max(ns);
}

void aligned_move(benchmark::State &state)
{
	at_every_alignment(state, crc_move);
}

void aligned_move_beside_crc(benchmark::State &state)
{
	at_every_alignment(state, [](uint8_t *dst, const uint8_t *src, size_t len) {
		crc_beside(0, src + len + 16, len, dst, src);
	});
}

BENCHMARK(aligned_move)->Arg(1024)->Arg(4096)->Iterations(1);
BENCHMARK(aligned_move_beside_crc)->Arg(1024)->Arg(4096)->Iterations(1);
BENCHMARK_CAPTURE(rove, shifts, CRC_PLAIN)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, pclmulqdq, CRC_CLMUL)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, avx2, CRC_AVX2)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK_CAPTURE(rove, avx512, CRC_AVX512)->Arg(256)->Arg(1024)->Arg(4096);
BENCHMARK(memcpy_and_isal)->Arg(256)->Arg(1024)->Arg(4096);

} // namespace

BENCHMARK_MAIN();
