// SPDX-License-Identifier: GPL-2.0-only OR MIT
// rovectl: sets up, shows and checks rove's devices. rovectl(8) is its manual.
#include <chrono>
#include <thread>

#include "config.hpp"
#include "exporter.hpp"
#include "options.hpp"
#include "output.hpp"

namespace rovectl
{
namespace
{

template <typename T, typename... Style>
void print(const Options &options, const T &result, Style... style)
{
	if (options.json)
		print_json(result);
	else
		print_text(result, style...);
}

std::vector<Outcome> change(const Options &options)
{
	Wish wish;

	wish.netdev = options.subject;
	wish.add(options.settings);
	if (options.command == "up")
		return {up(wish, options.no_wait ? std::nullopt : std::optional(options.timeout_s),
			   options.dry_run)};
	if (options.command == "down")
		return {down(options.subject, options.dry_run)};
	if (options.command == "set")
		return {set(options.subject, wish, options.dry_run)};
	return rovectl::apply(read_config(options.config), options.subject, options.dry_run);
}

void show(const Options &options)
{
	std::vector<Status> statuses;

	for (const Device &device : select_devices(options.subject))
		statuses.push_back(status_of(device));
	print(options, statuses, options.all);
}

std::vector<Reading> take_readings(const Options &options)
{
	std::vector<Reading> readings;

	for (const Device &device : select_devices(options.subject))
		readings.push_back({device, counters_since_cleared(device), {}});
	return readings;
}

// A device that is new has no rates yet, and a counter that was cleared has risen from 0.
void add_rates(Reading &now, const std::vector<Reading> &earlier, double seconds)
{
	for (const Reading &then : earlier) {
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

void watch(const Options &options)
{
	using Clock = std::chrono::steady_clock;
	using Seconds = std::chrono::duration<double>;

	if (!(options.interval_s >= 0.01 && options.interval_s <= 86400))
		throw Error("--interval takes from 0.01 to 86400 seconds");

	std::vector<Reading> earlier = take_readings(options);
	Clock::time_point then = Clock::now();

	for (unsigned shown = 0; !options.count || shown < options.count; shown++) {
		std::this_thread::sleep_for(Seconds(options.interval_s));

		std::vector<Reading> readings = take_readings(options);
		const Clock::time_point now = Clock::now();

		for (Reading &reading : readings)
			add_rates(reading, earlier, Seconds(now - then).count());
		if (!options.json && isatty(STDOUT_FILENO))
			fmt::print("\033[H\033[J");
		print(options, readings, options.all);
		std::fflush(stdout);
		earlier = std::move(readings);
		then = now;
	}
}

void counters(const Options &options)
{
	if (options.clear)
		for (const Device &device : select_devices(options.subject))
			clear_counters(device);
	if (options.watch)
		watch(options);
	else
		print(options, take_readings(options), options.all);
}

int run(const Options &options)
{
	if (options.command == "doctor") {
		const Findings findings = examine(options.subject);

		print(options, findings);
		return is_healthy(findings) ? 0 : 1;
	}

	if (options.command == "show")
		show(options);
	else if (options.command == "gids")
		print(options, gid_rows(select_devices(options.subject)));
	else if (options.command == "qps")
		print(options, qp_rows(select_devices(options.subject)));
	else if (options.command == "counters")
		counters(options);
	else if (options.command == "exporter")
		serve_metrics(options.listen);
	else
		print(options, Outcomes{change(options), options.dry_run});
	return 0;
}

} // namespace
} // namespace rovectl

int main(int argc, char **argv)
{
	using namespace rovectl;
	Options options;

	try {
		if (const auto status = parse_options(argc, argv, options))
			return *status;

		const int status = run(options);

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
