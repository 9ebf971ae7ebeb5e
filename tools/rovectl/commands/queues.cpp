// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/queues.hpp"

#include <map>

namespace rovectl
{
namespace
{

uint64_t detail(const Counters &details, std::string_view name)
{
	for (const Counter &each : details)
		if (each.name == name)
			return each.value;
	return 0;
}

std::string count_of(uint64_t count, const char *noun)
{
	return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// The keys are the kernel's words, which Documentation/settings.md lists.
std::string what_is_awaited(const std::string &word)
{
	static const std::map<std::string, std::string> phrases{
		{"ack", "the peer's ACK"},
		{"congestion", "congestion control"},
		{"cpu", "a CPU"},
		{"message", "a message from the peer"},
		{"netdev", "room in this host's transmit queue"},
		{"page", "a page of on-demand memory"},
		{"peer_ready", "the peer to post a receive, or to bring in a page (RNR)"},
		{"response", "the peer's response to a READ or an atomic"},
		{"rest_of_message", "the rest of a message"},
		{"rtr", "the QP to be moved to RTR"},
		{"rts", "the QP to be moved to RTS"},
		{"strict", "the end of a delay that strict has chosen"},
	};
	const auto found = phrases.find(word);

	return found == phrases.end() ? word : found->second;
}

Strings waits_of(const Qp &qp)
{
	Strings waits;

	if (qp.send_waits_for == "signal")
		waits.push_back(
			fmt::format("the send queue is full, because none of its {} was signalled",
				    count_of(detail(qp.details, "max_sends"), "request")));
	else if (!qp.send_waits_for.empty())
		waits.push_back(fmt::format("the send queue has {}, and waits for {}",
					    count_of(detail(qp.details, "sends"), "request"),
					    what_is_awaited(qp.send_waits_for)));

	if (qp.recv_waits_for == "receive")
		waits.emplace_back("a message from the peer waits for a receive to be posted");
	else if (!qp.recv_waits_for.empty())
		waits.push_back(fmt::format("the receive queue has {}, and waits for {}",
					    count_of(detail(qp.details, "receives"), "request"),
					    what_is_awaited(qp.recv_waits_for)));
	return waits;
}

// The kernel does not say which channel a thread sleeps on. So these are the threads that are in
// ibv_get_cq_event() or, if there is none, those that wait for some file in poll() or the like.
std::vector<uint32_t> sleepers_of(uint32_t pid)
{
	const std::string tasks = fmt::format("/proc/{}/task/", pid);
	std::vector<uint32_t> readers;
	std::vector<uint32_t> pollers;

	for (const std::string &thread : list_folder(tasks)) {
		const std::string place = read_value(tasks + thread + "/wchan").value_or("");
		const auto has = [&](const char *part) {
			return place.find(part) != std::string::npos;
		};

		if (has("ib_uverbs"))
			readers.push_back(to_number(thread).value_or(0));
		else if (has("poll") || has("select"))
			pollers.push_back(to_number(thread).value_or(0));
	}
	return readers.empty() ? pollers : readers;
}

CqRow row_of(const Device &device, const Cq &cq)
{
	const uint64_t held = detail(cq.details, "held");
	const std::string holds = "it holds " + count_of(held, "completion");
	CqRow row{device.name, cq, {}, {}};
	Strings threads;

	if (!cq.pid)
		return row;
	// A CQ that is armed for a later completion does not wake anybody for those that it holds.
	if (detail(cq.details, "channel") && (cq.armed == "no" || held))
		row.sleepers = sleepers_of(*cq.pid);
	for (const uint32_t thread : row.sleepers)
		threads.push_back(std::to_string(thread));

	const std::string state = cq.armed == "no" ? " and is not armed" :
				  cq.armed == "solicited" ?
						     " and is armed for a solicited completion" :
						     " and is armed";

	if (detail(cq.details, "lost"))
		row.wait = "it has overrun";
	else if (!threads.empty())
		row.wait = fmt::format("{}{}, while thread {} sleeps; after each event, call "
				       "ibv_req_notify_cq() and then poll until the CQ is empty",
				       holds, state, join(threads, " or "));
	else if (held)
		row.wait = holds + (detail(cq.details, "channel") ? state : "") +
			   ", and waits to be polled";
	else if (cq.armed != "no")
		row.wait = "it is empty" + state;
	return row;
}

} // namespace

Queues queues_of(const std::vector<Device> &devices)
{
	Queues queues;

	for (const Device &device : devices) {
		// The kernel's clients always have receives posted.
		for (const Qp &qp : list_qps(device))
			queues.qps.push_back(
				{device.name, qp,
				 qp.pid || !qp.send_waits_for.empty() ? waits_of(qp) : Strings{}});
		for (const Cq &cq : list_cqs(device))
			queues.cqs.push_back(row_of(device, cq));
	}
	return queues;
}

} // namespace rovectl
