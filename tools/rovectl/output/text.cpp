// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <algorithm>
#include <ctime>
#include <cwchar>
#include <cwctype>

#include "output/output.hpp"

namespace rovectl
{
namespace
{

// These reorder the text around them, although iswprint() accepts them.
bool changes_direction(wchar_t letter)
{
	return (letter >= 0x202a && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

// Replaces what the user's locale cannot print, as any process can put escape codes in its name.
std::string printable(std::string_view text)
{
	std::string shown;

	while (!text.empty()) {
		std::mbstate_t state{};
		wchar_t letter = 0;
		const size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
		const bool is_valid = length && length <= text.size();

		if (is_valid && std::iswprint(letter) && !changes_direction(letter))
			shown += text.substr(0, length);
		else
			shown += '?';
		text.remove_prefix(is_valid ? length : 1);
	}
	return shown;
}

// Columns are padded by bytes. fmt's "{:<N}" pads by display width, and so would lay out names that
// are not ASCII differently.
void print_table(const std::vector<Strings> &rows)
{
	std::vector<size_t> widths;

	for (const Strings &row : rows) {
		widths.resize(std::max(widths.size(), row.size()));
		for (size_t i = 0; i < row.size(); i++)
			widths[i] = std::max(widths[i], printable(row[i]).size());
	}
	for (const Strings &row : rows) {
		std::string line;

		for (size_t i = 0; i < row.size(); i++) {
			const std::string cell = printable(row[i]);

			line += cell + std::string(widths[i] + 2 - cell.size(), ' ');
		}
		fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
	}
}

std::string change_text(const Change &change)
{
	if (!change.to)
		return change.what + ": " + change.from.value_or("") + " deleted";
	return change.what + ": " + (change.from ? *change.from + " -> " : "") + *change.to;
}

std::string mask_text(const std::string &mask)
{
	const uint8_t priorities = to_number(mask).value_or(0);

	if (priorities == UINT8_MAX)
		return "on";
	return priorities ? "on priority " + priorities_text(priorities) : "off";
}

std::string pfc_text(const std::vector<Nic> &nics)
{
	Strings parts;

	parts.reserve(nics.size());
	for (const Nic &nic : nics)
		parts.push_back(nic.name + ": " +
				(nic.pfc ? "on priority " + priorities_text(nic.pfc) : "off"));
	return nics.empty() ? "none: the netdev has no DCB" : join(parts, "; ");
}

void print_status(const Status &status, bool verbose)
{
	const Device &device = status.device;
	std::vector<Strings> rows{
		{"", "state", device.is_active ? "active" : "down"},
		{"", "GID",
		 status.gid ? fmt::format("index {}, {}", status.gid->index,
					  status.gid->address.text()) :
			      "none: there is no address to send from"},
		{"", "QoS",
		 fmt::format("trust {}; traffic class {} (DSCP {}, priority {}); for rdma_cm {}",
			     status.setting("trust"), status.setting("traffic_class"),
			     status.dscp(), status.priority(), status.setting("cm_traffic_class"))},
		{"", "DCQCN",
		 fmt::format("sender {}; receiver {}; CNPs at DSCP {}, priority {}",
			     mask_text(status.setting("rp_enable")),
			     mask_text(status.setting("np_enable")), status.setting("np_cnp_dscp"),
			     status.setting("np_cnp_prio"))},
	};

	if (status.mtu) {
		rows.insert(rows.begin() + 1, {"", "MTU",
					       fmt::format("{} (the netdev's is {})",
							   roce_mtu(*status.mtu), *status.mtu)});
		rows.push_back({"", "PFC", pfc_text(status.nics)});
	}
	for (const auto &[key, value] : status.settings)
		if (verbose || key == "segmentation" || key == "congestion_control")
			rows.push_back({"", key, value.value_or("unknown")});
	fmt::print("{} on {}{}\n", printable(device.name), printable(device.netdev),
		   device.in_this_netns ? "" : ", in another network namespace");
	print_table(rows);
}

std::string rate_text(const std::string &counter, double rate)
{
	if (counter.ends_with("_bytes"))
		return fmt::format("{:.2f} Mb/s", rate * 8 / 1e6);
	return fmt::format("{:.0f}/s", rate);
}

void print_no_device()
{
	fmt::print("This network namespace has no rove device; \"rovectl up NETDEV\" adds one.\n");
}

} // namespace

void print_text(const Outcomes &outcomes)
{
	bool has_changed = false;

	for (const Outcome &outcome : outcomes.all) {
		for (const Change &change : outcome.changes)
			fmt::print("{}{}\n", outcomes.dry_run ? "would change " : "",
				   printable(change_text(change)));
		for (const std::string &note : outcome.notes)
			fmt::print("note: {}\n", printable(note));
		has_changed |= !outcome.changes.empty();
	}
	if (!has_changed && outcomes.errors.empty())
		fmt::print("nothing to change\n");
	for (const Outcome &outcome : outcomes.all)
		if (outcome.gid)
			fmt::print("{} is ready on {}: use GID index {} ({})\n",
				   printable(outcome.device), printable(outcome.netdev),
				   outcome.gid->index, outcome.gid->address.text());
}

void print_text(const std::vector<Status> &statuses, bool verbose)
{
	if (statuses.empty())
		print_no_device();
	for (const Status &status : statuses)
		print_status(status, verbose);
}

void print_text(const std::vector<GidRow> &rows)
{
	std::vector<Strings> table{
		{"DEVICE", "INDEX", "GID", "ADDRESS", "NETDEV", "USE", "VERSION"}};

	for (const GidRow &row : rows)
		table.push_back({row.device, std::to_string(row.gid.index),
				 gid_text(row.gid.address), row.gid.address.text(), row.gid.netdev,
				 row.is_best ? "best" : (row.is_usable ? "yes" : "no"),
				 fmt::format("v{}", row.gid.version)});
	print_table(table);
}

void print_text(const Queues &queues)
{
	std::vector<Strings> table{{"DEVICE", "QPN", "TYPE", "STATE", "PEER", "PID", "OWNER", ""}};
	Strings lines;

	for (const auto &[device, qp, waits] : queues.qps) {
		Strings details;

		for (const Counter &detail : qp.details)
			details.push_back(fmt::format("{}={}", detail.name, detail.value));
		if (!qp.reason.empty())
			details.push_back("reason=" + qp.reason);
		table.push_back({device, std::to_string(qp.number), qp.type, qp.state,
				 qp.peer ? std::to_string(*qp.peer) : "-",
				 qp.pid ? std::to_string(*qp.pid) : "-",
				 qp.pid ? qp.owner : "[" + qp.owner + "]", join(details, " ")});
		for (const std::string &wait : waits)
			lines.push_back(fmt::format("{} QP {}: {}", device, qp.number, wait));
	}
	for (const CqRow &row : queues.cqs)
		if (!row.wait.empty())
			lines.push_back(fmt::format("{} CQ {} of pid {}: {}", row.device,
						    row.cq.number, row.cq.pid.value_or(0),
						    row.wait));
	print_table(table);
	if (!lines.empty())
		fmt::print("\n{}\n", join(lines, "\n"));
}

void print_text(const Failures &failures)
{
	for (const Failure &failure : failures) {
		const auto seconds = static_cast<time_t>(failure.time_ns / 1000000000);
		std::array<char, sizeof("00:00:00")> time{};
		tm local{};

		std::strftime(time.data(), time.size(), "%T", localtime_r(&seconds, &local));
		fmt::print("{} {} {}{}{}\n    {}{}{}\n", time.data(),
			   failure.device.empty() ? "-" : printable(failure.device),
			   failure.program.empty() ? "" : printable(failure.program) + ": ",
			   failure.message,
			   failure.count > 1 ? fmt::format(" ({} times)", failure.count) : "",
			   failure.reason, failure.hint.empty() ? "" : ": ", failure.hint);
	}
}

void print_text(const DeviceRules &rules)
{
	std::vector<Strings> table{{"RULE", "MATCHED", "FIRED", ""}};

	for (const Rule &rule : rules.rules)
		table.push_back({std::to_string(table.size()), std::to_string(rule.seen),
				 std::to_string(rule.fired), join(rule_words(rule), " ")});
	if (rules.rules.empty())
		fmt::print("{} has no rule.\n", printable(rules.device));
	else
		print_table(table);
}

void print_text(const std::vector<CounterSample> &samples, bool verbose)
{
	if (samples.empty())
		print_no_device();
	for (const auto &[device, counters, rates] : samples) {
		std::vector<Strings> table;

		for (size_t i = 0; i < counters.size(); i++) {
			const auto &[name, value] = counters[i];

			if (verbose || value || name == "tx_bytes" || name == "rx_bytes")
				table.push_back({"", name, std::to_string(value),
						 rates.empty() ? "" : rate_text(name, rates[i])});
		}
		fmt::print("{} on {}\n", printable(device.name), printable(device.netdev));
		print_table(table);
	}
}

void print_text(const Findings &findings)
{
	std::vector<Strings> table;

	for (const Finding &finding : findings) {
		table.push_back(
			{level_name(finding.level), finding.device, finding.check, finding.cause});
		if (!finding.fix.empty())
			table.push_back({"", "", "", "fix: " + finding.fix});
	}
	print_table(table);
}

void print_error(const Error &error, bool also_json)
{
	std::fprintf(stderr, "rovectl: %s\n", printable(error.what()).c_str());
	if (!error.fix.empty())
		std::fprintf(stderr, "  try: %s\n", printable(error.fix).c_str());
	if (also_json)
		print_json(error);
}

} // namespace rovectl
