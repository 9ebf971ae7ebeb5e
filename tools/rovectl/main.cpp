// SPDX-License-Identifier: GPL-2.0-only OR MIT
// rovectl: sets up, shows and checks rove's devices. rovectl(8) is its manual.
#include <chrono>
#include <clocale>
#include <thread>

#include "commands/apply.hpp"
#include "commands/exporter.hpp"
#include "doctor/doctor.hpp"
#include "options.hpp"
#include "output/output.hpp"

namespace rovectl
{
namespace
{

template <typename T, typename... Style>
void print_result(const Options &options, const T &result, Style... style)
{
	if (options.json)
		print_json(result);
	else
		print_text(result, style...);
}

Outcomes change_devices(const Options &options)
{
	const bool dry_run = options.dry_run;
	DeviceConfig config;

	config.netdev = options.subject;
	config.add(options.settings);
	if (options.command == "up")
		return {{run_up(config,
				{options.no_wait ? std::nullopt : std::optional(options.timeout_s),
				 options.persist ? options.config : "", dry_run})},
			dry_run};
	if (options.command == "down")
		return {{run_down(options.subject, options.force, dry_run)}, dry_run};
	if (options.command == "set")
		return {{run_set(options.subject, config, dry_run)}, dry_run};
	return run_apply(options.config, {options.subject, dry_run, options.keep, options.force});
}

int run_change(const Options &options)
{
	const Outcomes outcomes = change_devices(options);

	print_result(options, outcomes);
	std::fflush(stdout);
	for (const Error &error : outcomes.errors)
		print_error(error, false);
	return outcomes.errors.empty() ? 0 : 1;
}

void run_show(const Options &options)
{
	std::vector<Status> statuses;

	for (const Device &device : select_devices(options.subject))
		statuses.push_back(status_of(device));
	print_result(options, statuses, options.all);
}

std::vector<CounterSample> sample_counters(const Options &options)
{
	std::vector<CounterSample> samples;

	for (const Device &device : select_devices(options.subject))
		samples.push_back({device, counters_since_cleared(device), {}});
	return samples;
}

// A device without an earlier sample gets no rates. A counter that has fallen was cleared in
// between, so its increase is counted from 0.
void add_rates(CounterSample &now, const std::vector<CounterSample> &earlier, double seconds)
{
	for (const CounterSample &then : earlier) {
		if (then.device.index != now.device.index ||
		    then.counters.size() != now.counters.size())
			continue;
		for (size_t i = 0; i < now.counters.size(); i++) {
			const uint64_t to = now.counters[i].value, from = then.counters[i].value;

			now.rates.push_back(static_cast<double>(to < from ? to : to - from) /
					    seconds);
		}
	}
}

void watch_counters(const Options &options)
{
	using Clock = std::chrono::steady_clock;
	using Seconds = std::chrono::duration<double>;

	if (!(options.interval_s >= 0.01 && options.interval_s <= 86400))
		throw Error("--interval takes from 0.01 to 86400 seconds");

	std::vector<CounterSample> earlier = sample_counters(options);
	Clock::time_point then = Clock::now();

	for (unsigned shown = 0; !options.count || shown < options.count; shown++) {
		std::this_thread::sleep_for(Seconds(options.interval_s));

		std::vector<CounterSample> samples = sample_counters(options);
		const Clock::time_point now = Clock::now();

		for (CounterSample &sample : samples)
			add_rates(sample, earlier, Seconds(now - then).count());
		if (!options.json && isatty(STDOUT_FILENO))
			fmt::print("\033[H\033[J");
		print_result(options, samples, options.all);
		std::fflush(stdout);
		earlier = std::move(samples);
		then = now;
	}
}

void run_counters(const Options &options)
{
	if (options.clear)
		for (const Device &device : select_devices(options.subject))
			clear_counters(device);
	if (options.watch)
		watch_counters(options);
	else
		print_result(options, sample_counters(options), options.all);
}

// The records after the one with this number, of the kinds that the options ask for.
Failures failures_to_show(Failures failures, const Options &options, uint64_t after = 0)
{
	std::erase_if(failures, [&](const Failure &each) {
		return each.number <= after || (each.is_probe && !options.all) ||
		       (options.check && !each.is_finding);
	});
	return failures;
}

int run_why(const Options &options)
{
	constexpr std::chrono::milliseconds pause{200};
	const FailureFilter filter{options.subject, options.pid};
	const Failures recorded = read_failures(filter);
	Failures failures = failures_to_show(recorded, options);

	if (options.clear)
		clear_failures(recorded, filter);
	if (options.clear && !options.check)
		failures.clear();
	else if (failures.empty() && !options.json && !options.follow && !options.check)
		fmt::print("No failure is on record{}.\n", geteuid() ? " for this user" : "");
	print_result(options, failures);
	for (uint64_t shown = 0; options.follow && !std::fflush(stdout);) {
		shown = failures.empty() ? shown : failures.back().number;
		std::this_thread::sleep_for(pause);
		failures = failures_to_show(read_failures(filter), options, shown);
		if (!failures.empty())
			print_result(options, failures);
	}
	return options.check && !failures.empty() ? 1 : 0;
}

int run_command(const Options &options)
{
	if (options.command == "doctor") {
		const Findings findings = run_doctor(options.subject);

		print_result(options, findings);
		return is_healthy(findings) ? 0 : 1;
	}
	if (options.command == "why")
		return run_why(options);

	if (options.command == "show")
		run_show(options);
	else if (options.command == "gids")
		print_result(options, gid_rows(select_devices(options.subject)));
	else if (options.command == "qps")
		print_result(options, queues_of(select_devices(options.subject)));
	else if (options.command == "counters")
		run_counters(options);
	else if (options.command == "inject")
		print_result(options, run_inject(get_device(options.subject), options.settings,
						 options.clear));
	else if (options.command == "exporter")
		serve_metrics(options.listen);
	else
		return run_change(options);
	return 0;
}

} // namespace
} // namespace rovectl

int main(int argc, char **argv)
{
	std::setlocale(LC_CTYPE, "");
	using namespace rovectl;
	Options options;

	try {
		if (const auto status = parse_options(argc, argv, options))
			return *status;

		const int status = run_command(options);

		if (std::fflush(stdout))
			throw os_error("cannot write the output");
		return status;
	} catch (const Error &error) {
		print_error(error, options.json);
	} catch (const std::exception &error) {
		print_error(Error(error.what()), false);
	}
	return 1;
}
