// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The only file that includes nlohmann's library, which is slow to compile.
#include <nlohmann/json.hpp>

#include "output/output.hpp"

namespace rovectl
{
namespace
{

using Json = nlohmann::json;

std::string serialize_json(const Json &value)
{
	// Only ASCII, since JSON lets control characters such as U+009B stand unescaped.
	return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

template <typename T> Json or_null(const std::optional<T> &value)
{
	return value ? Json(*value) : Json();
}

Json or_null(const std::string &text)
{
	return text.empty() ? Json() : Json(text);
}

Json priority_list(uint8_t mask)
{
	Json list = Json::array();

	for (unsigned priority = 0; priority < priority_count; priority++)
		if (mask >> priority & 1)
			list.push_back(priority);
	return list;
}

// Converts a setting's text in sysfs to a JSON number, array of numbers or string.
Json setting_value(const std::string &text)
{
	Json list = Json::array();

	for (const std::string &word : split(text, " ")) {
		const auto number = to_number(word);

		list.push_back(number ? Json(*number) : Json(word));
	}
	return list.size() == 1 ? list[0] : list;
}

Json as_json(const Counters &counters)
{
	Json object = Json::object();

	for (const Counter &counter : counters)
		object[counter.name] = counter.value;
	return object;
}

Json as_json(const std::optional<Gid> &gid)
{
	if (!gid)
		return nullptr;
	return {{"index", gid->index},
		{"gid", gid_text(gid->address)},
		{"address", gid->address.text()},
		{"netdev", gid->netdev},
		{"version", gid->version}};
}

Json as_json(const Outcome &outcome)
{
	Json changes = Json::array();

	for (const Change &change : outcome.changes)
		changes.push_back({{"what", change.what},
				   {"from", or_null(change.from)},
				   {"to", or_null(change.to)}});
	return {{"device", or_null(outcome.device)},
		{"netdev", outcome.netdev},
		{"gid", as_json(outcome.gid)},
		{"changes", changes},
		{"notes", outcome.notes}};
}

Json as_json(const Status &status)
{
	Json settings = Json::object(), pfc = Json::object();

	for (const auto &[key, value] : status.settings)
		settings[key] = value ? setting_value(*value) : Json();
	for (const Nic &nic : status.nics)
		pfc[nic.name] = priority_list(nic.pfc);
	return {{"device", status.device.name},
		{"netdev", status.device.netdev},
		{"active", status.device.is_active},
		{"mtu", status.mtu ? Json(roce_mtu(*status.mtu)) : Json()},
		{"netdev_mtu", or_null(status.mtu)},
		{"gid", as_json(status.gid)},
		{"dscp", status.dscp()},
		{"priority", status.priority()},
		{"settings", settings},
		{"pfc", pfc}};
}

Json as_json(const GidRow &row)
{
	Json object = as_json(std::optional(row.gid));

	object["device"] = row.device;
	object["usable"] = row.is_usable;
	object["best"] = row.is_best;
	return object;
}

Json as_json(const QpRow &row)
{
	return {{"device", row.device},
		{"qpn", row.qp.number},
		{"type", row.qp.type},
		{"state", row.qp.state},
		{"peer_qpn", or_null(row.qp.peer)},
		{"pid", or_null(row.qp.pid)},
		{"owner", row.qp.owner},
		{"reason", or_null(row.qp.reason)},
		{"send_waits_for", or_null(row.qp.send_waits_for)},
		{"recv_waits_for", or_null(row.qp.recv_waits_for)},
		{"details", as_json(row.qp.details)}};
}

Json as_json(const CqRow &row)
{
	return {{"device", row.device},
		{"cqn", row.cq.number},
		{"size", row.cq.size},
		{"pid", or_null(row.cq.pid)},
		{"armed", row.cq.armed},
		{"sleepers", row.sleepers},
		{"details", as_json(row.cq.details)}};
}

Json as_json(const CounterSample &sample)
{
	Json object{{"device", sample.device.name},
		    {"netdev", sample.device.netdev},
		    {"counters", as_json(sample.counters)}};

	for (size_t i = 0; i < sample.rates.size(); i++)
		object["rates"][sample.counters[i].name] = sample.rates[i];
	return object;
}

Json as_json(const Finding &finding)
{
	return {{"level", level_name(finding.level)},
		{"check", finding.check},
		{"device", or_null(finding.device)},
		{"cause", finding.cause},
		{"fix", or_null(finding.fix)}};
}

Json as_json(const Error &error)
{
	return {{"error", error.what()}, {"fix", or_null(error.fix)}};
}

template <typename T>
void print_list(const char *key, const std::vector<T> &items, Json object = Json::object())
{
	object[key] = Json::array();
	for (const T &item : items)
		object[key].push_back(as_json(item));
	fmt::print("{}\n", serialize_json(object));
}

} // namespace

void print_json(const Outcomes &outcomes)
{
	// The first error is repeated at the top level, where scripts find any other command's
	// error.
	Json object = outcomes.errors.empty() ? Json::object() : as_json(outcomes.errors.front());

	object["dry_run"] = outcomes.dry_run;
	object["errors"] = Json::array();
	for (const Error &error : outcomes.errors)
		object["errors"].push_back(as_json(error));
	print_list("devices", outcomes.all, object);
}

void print_json(const std::vector<Status> &statuses)
{
	print_list("devices", statuses);
}

void print_json(const std::vector<GidRow> &rows)
{
	print_list("gids", rows);
}

void print_json(const Queues &queues)
{
	Json cqs = Json::array();

	for (const CqRow &row : queues.cqs)
		cqs.push_back(as_json(row));
	print_list("qps", queues.qps, {{"cqs", cqs}});
}

void print_json(const std::vector<CounterSample> &samples)
{
	print_list("devices", samples);
}

void print_json(const Findings &findings)
{
	print_list("findings", findings, {{"healthy", is_healthy(findings)}});
}

void print_json(const Failures &failures)
{
	const auto unless_0 = [](uint64_t number) { return number ? Json(number) : Json(); };
	Json list = Json::array();

	for (const Failure &each : failures)
		list.push_back({{"time_ns", each.time_ns},
				{"device", or_null(each.device)},
				{"qpn", unless_0(each.qpn)},
				{"pid", unless_0(each.pid)},
				{"program", or_null(each.program)},
				{"reason", each.reason},
				{"finding", each.is_finding},
				{"probe", each.is_probe},
				{"vendor_err", each.code},
				{"count", each.count},
				{"message", each.message},
				{"hint", or_null(each.hint)}});
	fmt::print("{}\n", serialize_json(list));
}

void print_json(const DeviceRules &rules)
{
	Json list = Json::array();

	for (const Rule &rule : rules.rules)
		list.push_back({{"rule", join(rule_words(rule), " ")},
				{"matched", rule.seen},
				{"fired", rule.fired}});
	fmt::print("{}\n", serialize_json({{"device", rules.device}, {"rules", list}}));
}

void print_json(const Error &error)
{
	fmt::print("{}\n", serialize_json(as_json(error)));
}

std::string as_utf8(const std::string &bytes)
{
	return Json::parse(serialize_json(bytes)).get<std::string>();
}

} // namespace rovectl
