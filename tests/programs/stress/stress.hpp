// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the commands of rove-stress share. Each throws if rove does something wrong.
#pragma once

#include <initializer_list>
#include <random>
#include <stdexcept>

#include "support/verbs.hpp"

class Random
{
public:
	explicit Random(uint64_t seed) : engine_{seed} {}

	uint64_t any() { return engine_(); }
	uint32_t below(size_t limit) { return engine_() % limit; }
	bool one_in(uint32_t odds) { return below(odds) == 0; }

	template <typename T> T among(std::initializer_list<T> choices)
	{
		return choices.begin()[below(choices.size())];
	}

private:
	std::mt19937_64 engine_;
};

struct Job {
	std::string first; // DEVICE,ADDRESS
	std::string second;
	uint64_t seed;
	uint64_t amount;
};

inline void require(bool holds, const char *complaint)
{
	if (!holds)
		throw std::runtime_error{complaint};
}

// Tells the test that drives it, as a line of "NAME NUMBER".
void report(const char *name, uint64_t value);

enum class Victim { qp, cq, srq, mr };
enum class Race { reset, endings, window, mr, ah, qp, all };

void run_traffic(const Job &job);
void run_churn(const Job &job);
void run_destruction(const Job &job, Victim victim);
void run_race(const Job &job, Race kind);
void fuzz_packets(const Job &job);
void fuzz_rings(const Job &job);
void fuzz_commands(const Job &job);
void inject_faults(const Job &job);
void reach_limits(const Job &job);
void hoard(const Job &job);
void measure_scale(const Job &job);
