// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/why.hpp"

#include <algorithm>
#include <map>

namespace rovectl
{
namespace
{

constexpr const char *journal_file = "/proc/driver/rove";

std::string likely_mistake(const std::string &reason)
{
	static const std::string at_peer = "\"rovectl why\" on the peer has the cause";
	static const std::map<std::string, std::string> hints{
		{"attr_missing", "add that to the mask"},
		{"attr_not_allowed", "take that out of the mask"},
		{"bad_icrc", "NAT, a bad cable or the sender's offloads have changed it"},
		{"bad_pkey", "use P_Key index 0"},
		{"bad_qkey", "remote_qkey must be the qkey of the receiving QP"},
		{"bad_ring", "a stray pointer has written over the QP's memory"},
		{"buffer_changed", "wait for its completion, or for a send use IBV_SEND_INLINE"},
		{"buffer_freed",
		 "wait for its completion, or destroy its QP, and only then free it"},
		{"cq_overrun", "make the CQ as deep as all its queues together, or poll it sooner"},
		{"early_source", "the verbs allow this, unless the request has IBV_SEND_FENCE"},
		{"gid_family", "\"rovectl gids\" lists the indexes"},
		{"gid_index", "\"rovectl gids\" lists the indexes"},
		{"host_drop", "look at \"nft list ruleset\" and \"tc -s qdisc\""},
		{"injected", "\"rovectl inject DEVICE --clear\" ends it"},
		{"key_access", "register the MR with that flag"},
		{"key_deregistered", "keep the MR until the requests that use it have completed"},
		{"key_range", "check the offset and the length, and that the address is the MR's"},
		{"key_stale", "send the peer the new key after each bind"},
		{"key_wrong_pd", "register the MR in the PD of the QP, or of its SRQ"},
		{"late_read", "the verbs allow this, unless the later request has IBV_SEND_FENCE"},
		{"long_hold", "the verbs allow this; a request is pending until it completes"},
		{"nak_access", at_peer},
		{"nak_invalid", at_peer},
		{"nak_invalid_xrc", at_peer},
		{"nak_operation", at_peer},
		{"netdev_mtu", "set path_mtu to the port's active_mtu"},
		{"no_ah", "create the AH in the PD of the QP"},
		{"no_gid", "the peer has the wrong dgid"},
		{"no_grh", "RoCE needs is_global = 1, with the peer's GID in grh.dgid"},
		{"no_qp", "the peer has the wrong dest_qp_num, or the QP has been destroyed"},
		{"no_recv_wqe", "post receives before the peer may send"},
		{"path_mtu", "give both QPs the same path_mtu"},
		{"posted_at", "\"addr2line -fe FILE OFFSET\" gives the function and the line"},
		{"qp_access", "add that to qp_access_flags, on the way to INIT"},
		{"qp_not_ready", "let the peer send only once this QP is in RTR"},
		{"qp_order", "the verbs allow this; requests keep their order only within a QP"},
		{"queue_full",
		 "a slot is free once its completion, or a later one, has been polled"},
		{"recv_too_short", "post a larger receive; on UD it needs 40 bytes more"},
		{"relaxed_write", "the verbs allow this for IBV_ACCESS_RELAXED_ORDERING"},
		{"retries",
		 "\"rovectl why\" on the peer, or \"rovectl doctor PEER\", has the cause"},
		{"rnr_retries",
		 "the peer has posted no receive, or waits for a page; rnr_retry 7 waits for ever"},
		{"rnr_wait", "the peer has posted no receive, or waits for a page"},
		{"split_atomic", "the verbs allow this; atomics exclude only the adapter's others"},
		{"stale_mr", "deregister an MR when its memory goes, and register the new memory"},
		{"too_many_reads", "max_dest_rd_atomic must be at least the peer's max_rd_atomic"},
		{"transition", "go from RESET by INIT and RTR to RTS"},
		{"unknown_lkey", "sge.lkey must be the lkey of the MR that holds the buffer"},
		{"unknown_rkey", "check the rkey that the peer was told, and its byte order"},
		{"unreachable", "\"rovectl doctor PEER\" tries the path"},
		{"wrong_peer", "each end's dgid must be the GID at the other's sgid_index"},
		{"wrong_psn", "rq_psn must be the peer's sq_psn"},
	};
	const auto found = hints.find(reason);

	return found == hints.end() ? "" : found->second;
}

std::string subject_of(const Failure &failure)
{
	if (failure.qpn && failure.pid)
		return fmt::format("QP {} of pid {}: ", failure.qpn, failure.pid);
	if (failure.qpn)
		return fmt::format("QP {}: ", failure.qpn);
	return failure.pid ? fmt::format("pid {}: ", failure.pid) : "";
}

// The kernel writes a space, a backslash and what is not printable as three octal digits.
std::string unescape(const std::string &text)
{
	std::string plain;

	for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 4 : 1)
		plain += text[at] == '\\' ?
				 static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)) :
				 text[at];
	return plain;
}

// A line has words of the form NAME=VALUE, the last of which is the reason, and then a sentence.
Failure parse_record(const std::string &line, const std::vector<Device> &devices)
{
	const size_t end = line.find(": ", line.find(" reason="));
	std::map<std::string, std::string> fields;
	const auto number = [&](const char *key) { return to_number(fields[key]).value_or(0); };

	for (const std::string &word : split(line.substr(0, end), " "))
		fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);

	Failure failure{.number = number("number"),
			.time_ns = number("time_ns"),
			.device = "",
			.qpn = number("qpn"),
			.pid = number("pid"),
			.count = number("count"),
			.code = number("code"),
			.reason = fields["reason"],
			.message = line.substr(end + 2),
			.hint = likely_mistake(fields["reason"]),
			.program = unescape(fields["program"]),
			.is_finding = number("finding") != 0,
			.is_probe = number("probe") != 0,
			.stands_for_lost = number("stands_for_lost") != 0};

	for (const Device &device : devices)
		if (device.index == number("device"))
			failure.device = device.name;
	replace_all(failure.message, "{peer}", fields["peer"]);
	replace_all(failure.message, "::ffff:", "");
	failure.message.insert(0, subject_of(failure));
	if (failure.stands_for_lost)
		failure.message += "; findings of this user's other processes no longer fit";
	return failure;
}

} // namespace

Failures read_failures(const FailureFilter &filter)
{
	const std::vector<Device> devices = visible_devices(filter.device);
	const auto journal = read_file(journal_file);
	Failures failures;

	if (!journal && !devices.empty())
		throw os_error(std::string("cannot read ") + journal_file, errno);
	for (const std::string &line : split(journal.value_or(""), "\n")) {
		const Failure failure = parse_record(line, devices);
		const bool has_device =
			!failure.device.empty() || (failure.is_finding && filter.device.empty());

		if ((has_device && (!filter.pid || failure.pid == filter.pid)) ||
		    failure.stands_for_lost)
			failures.push_back(failure);
	}
	std::sort(failures.begin(), failures.end(),
		  [](const Failure &a, const Failure &b) { return a.number < b.number; });
	return failures;
}

void clear_failures(const Failures &failures, const FailureFilter &filter)
{
	for (const Failure &failure : failures)
		if (filter.is_open() || !failure.stands_for_lost)
			write_value(journal_file, std::to_string(failure.number));
}

} // namespace rovectl
