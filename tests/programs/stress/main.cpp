// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <cstdio>
#include <cstdlib>
#include <future>

#include <unistd.h>

#include "stress.hpp"

namespace
{

constexpr const char *usage =
	R"(usage: rove-stress COMMAND DEVICE,ADDRESS DEVICE,ADDRESS SEED AMOUNT

Mistreats two rove devices inside a test guest. It exits with 1 if rove does something wrong.

  traffic      mixed operations with ACK timeout AMOUNT, until SIGTERM or an error completion
  churn        the same, while connections are destroyed and replaced
  destroy-qp, destroy-cq, destroy-srq, destroy-mr
               destroys AMOUNT of them under traffic
  race-reset, race-endings, race-window, race-mr, race-ah, race-qp, race-all
               for AMOUNT seconds, threads use verbs on what their requests are still using
  fuzz         AMOUNT packets from a socket on the second address, which needs no device;
               and meanwhile AMOUNT ring changes, and a bad command for every fifty
  faults       fails each allocation of each verb in turn
  limits       makes as many of each object as the device offers, if that is AMOUNT at most
  hoard        takes every PD that it can, and holds them until its input ends
  scale        connects AMOUNT QPs, and holds them until its input ends
)";

void fuzz(const Job &job)
{
	auto local = std::async(std::launch::async, [&job] {
		fuzz_commands(job);
		fuzz_rings(job);
	});

	fuzz_packets(job);
	local.get();
}

template <Victim victim> void destroy(const Job &job)
{
	run_destruction(job, victim);
}

template <Race kind> void race(const Job &job)
{
	run_race(job, kind);
}

constexpr std::pair<std::string_view, void (*)(const Job &)> commands[]{
	{"traffic", run_traffic},
	{"churn", run_churn},
	{"destroy-qp", destroy<Victim::qp>},
	{"destroy-cq", destroy<Victim::cq>},
	{"destroy-srq", destroy<Victim::srq>},
	{"destroy-mr", destroy<Victim::mr>},
	{"race-reset", race<Race::reset>},
	{"race-endings", race<Race::endings>},
	{"race-window", race<Race::window>},
	{"race-mr", race<Race::mr>},
	{"race-ah", race<Race::ah>},
	{"race-qp", race<Race::qp>},
	{"race-all", race<Race::all>},
	{"fuzz", fuzz},
	{"faults", inject_faults},
	{"limits", reach_limits},
	{"hoard", hoard},
	{"scale", measure_scale},
};

} // namespace

void report(const char *name, uint64_t value)
{
	std::printf("%s %llu\n", name, static_cast<unsigned long long>(value));
	std::fflush(stdout);
}

int main(int argc, char **argv)
{
	if (access("/run/job", F_OK)) {
		std::fputs("rove-stress: this runs only in a guest: use \"make soak\"\n", stderr);
		return 2;
	}

	for (const auto &[name, run] : commands) {
		if (argc != 6 || name != argv[1])
			continue;
		try {
			run({argv[2], argv[3], std::stoull(argv[4]), std::stoull(argv[5])});
			return 0;
		} catch (const std::exception &error) {
			std::fprintf(stderr, "rove-stress: %s\n", error.what());
			return 1;
		}
	}
	std::fputs(usage, stderr);
	return 2;
}
