// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/exporter.hpp"

#include <csignal>

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <rove/version.h>

#include "output/output.hpp"

namespace rovectl
{
namespace
{

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

struct Scrape {
	void add(const std::string &name, MetricType type, const std::string &help,
		 const Labels &labels, uint64_t value)
	{
		MetricFamily *family = nullptr;
		ClientMetric sample;

		for (MetricFamily &each : families)
			if (each.name == name)
				family = &each;
		if (!family)
			family = &families.emplace_back(MetricFamily{name, help, type, {}});
		sample.label = labels;
		sample.counter.value = sample.gauge.value = static_cast<double>(value);
		family->metric.push_back(sample);
	}

	void add(const Device &device)
	{
		const Labels labels{{"device", as_utf8(device.name)},
				    {"netdev", as_utf8(device.netdev)}};

		for (const Counter &counter : read_counters(device))
			add("rove_" + counter.name + "_total", MetricType::Counter,
			    "The device's counter " + counter.name + ".", labels, counter.value);
		add("rove_port_active", MetricType::Gauge, "1 if the device's netdev is up.",
		    labels, device.is_active);
		add("rove_queue_pairs", MetricType::Gauge,
		    "The QPs of the kernel, and of the processes that the exporter can see.",
		    labels, count_qps(device));
	}

	std::vector<MetricFamily> families;
};

struct Collector : prometheus::Collectable {
	std::vector<MetricFamily> Collect() const override
	{
		Scrape scrape;
		bool is_complete = true;

		// Reading fails if a device is deleted meanwhile, and an exception must not unwind
		// into the HTTP server, which is written in C.
		try {
			for (const Device &device : local_rove_devices())
				scrape.add(device);
		} catch (const Error &error) {
			print_error(error, false);
			is_complete = false;
		}
		scrape.add("rove_scrape_success", MetricType::Gauge,
			   "1 if every device could be read.", {}, is_complete);
		scrape.add("rove_build_info", MetricType::Gauge, "The version of rovectl.",
			   {{"version", ROVE_VERSION}}, 1);
		return scrape.families;
	}
};

// Allows only one plain address. The server's own syntax also has lists and TLS, and takes a bare
// port to mean every address, where we want only the loopback.
std::string parse_listen_address(const std::string &listen)
{
	const size_t colon = listen.rfind(':');
	const auto port = to_number(listen.substr(colon + 1));
	const std::string host = colon == std::string::npos ? "127.0.0.1" : listen.substr(0, colon);

	if (!port || *port > UINT16_MAX || host.find(',') != std::string::npos)
		throw Error("--listen takes PORT, ADDRESS:PORT or [ADDRESS]:PORT, not " +
			    quote(listen));
	return fmt::format("{}:{}", host.empty() ? "0.0.0.0" : host, *port);
}

std::unique_ptr<prometheus::Exposer> start_server(const std::string &address)
{
	try {
		return std::make_unique<prometheus::Exposer>(address);
	} catch (const std::runtime_error &) {
		throw Error("cannot listen on " + address +
				    ": the port is taken, or the address is not this host's",
			    "ss -tlpn");
	}
}

} // namespace

void serve_metrics(const std::string &listen)
{
	const std::string address = parse_listen_address(listen);
	const auto collector = std::make_shared<Collector>();
	sigset_t stop;
	int signal = 0;

	// Block the signals before the server starts its threads. They inherit the mask, so only
	// sigwait() below receives them.
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, nullptr);

	const auto server = start_server(address);

	server->RegisterCollectable(collector);
	fmt::print("serving http://{}:{}/metrics\n", address.substr(0, address.rfind(':')),
		   server->GetListeningPorts().at(0));
	std::fflush(stdout);
	sigwait(&stop, &signal);
}

} // namespace rovectl
