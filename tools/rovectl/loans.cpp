// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "loans.hpp"

#include <algorithm>

#include "dcb.hpp"
#include "host.hpp"
#include "settings.hpp"

namespace rovectl
{
namespace
{

struct Loan {
	int owner = 0;
	Knob knob;
	unsigned original = 0;
};

std::string note_name()
{
	return fmt::format("loans-{}", namespace_cookie());
}

std::vector<Loan> recall_loans()
{
	std::vector<Loan> loans;

	for (const std::string &line : recall(note_name())) {
		std::vector<unsigned> fields;

		for (const std::string &word : split(line, " "))
			fields.push_back(to_number(word).value_or(0));
		if (fields.size() == 5)
			loans.push_back({static_cast<int>(fields[0]),
					 {static_cast<Knob::Kind>(fields[1]),
					  static_cast<int>(fields[2]), fields[3]},
					 fields[4]});
	}
	return loans;
}

void remember_loans(Transaction &transaction, const std::vector<Loan> &loans)
{
	const Strings before = recall(note_name());
	Strings lines;

	lines.reserve(loans.size());
	for (const auto &[owner, knob, original] : loans)
		lines.push_back(fmt::format("{} {} {} {} {}", owner,
					    static_cast<unsigned>(knob.kind), knob.netdev, knob.key,
					    original));
	transaction.perform([&] { remember(note_name(), lines); },
			    [=] { remember(note_name(), before); });
}

unsigned read(const Knob &knob, const Netdev &netdev)
{
	if (knob.kind == Knob::vlan_pcp)
		return netdev.pcp.at(knob.key);

	const Nic nic = read_nic(netdev).value_or(Nic{});
	unsigned mask = 0;

	for (const DscpRule rule : nic.rules)
		if (rule.dscp == knob.key && rule.priority < priority_count)
			mask |= 1U << rule.priority;
	return knob.kind == Knob::pfc ? nic.pfc : mask;
}

// New rules go in first: some drivers stop trusting DSCP when the last one goes.
void write_rules(const Knob &knob, const Netdev &netdev, unsigned mask)
{
	for (const bool wanted : {true, false})
		for (uint8_t priority = 0; priority < priority_count; priority++)
			if ((mask >> priority & 1) == wanted &&
			    (read(knob, netdev) >> priority & 1) != wanted)
				set_rule(netdev.name, {static_cast<uint8_t>(knob.key), priority},
					 wanted);
}

void write(const Knob &knob, const Netdev &netdev, unsigned value)
{
	if (knob.kind == Knob::pfc)
		set_pfc(netdev.name, value);
	else if (knob.kind == Knob::dscp_priorities)
		write_rules(knob, netdev, value);
	else
		set_pcp(netdev, knob.key, value);
}

Change describe(const Knob &knob, const Netdev &netdev, unsigned from, unsigned to)
{
	if (knob.kind == Knob::vlan_pcp)
		return {fmt::format("{} PCP of priority {}", netdev.name, knob.key),
			std::to_string(from), std::to_string(to)};
	return {knob.kind == Knob::pfc ?
			netdev.name + " PFC" :
			fmt::format("{} priority of DSCP {}", netdev.name, knob.key),
		priorities_text(from), priorities_text(to)};
}

// Returns the value that it had. A netdev that has gone needs nothing.
unsigned turn(Transaction &transaction, std::vector<Change> &changes, const Knob &knob,
	      unsigned value)
{
	const Netdevs netdevs;
	const Netdev *netdev = netdevs.find(knob.netdev);
	const unsigned before = netdev ? read(knob, *netdev) : value;

	if (!netdev || before == value)
		return before;

	const Change change = describe(knob, *netdev, before, value);

	try {
		transaction.perform([&] { write(knob, *netdev, value); },
				    [knob, before, copy = *netdev] { write(knob, copy, before); });
	} catch (const Error &error) {
		throw Error(fmt::format("cannot set {} to {}: {}", change.what,
					change.to.value_or(""), error.what()));
	}
	changes.push_back(change);
	return before;
}

} // namespace

void borrow(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner,
	    const Knob &knob, unsigned value)
{
	std::vector<Loan> loans = recall_loans();
	unsigned original = turn(transaction, changes, knob, value);

	for (const Loan &loan : loans) {
		if (loan.knob == knob && loan.owner == owner.index)
			return;
		if (loan.knob == knob)
			original = loan.original;
	}
	loans.push_back({owner.index, knob, original});
	remember_loans(transaction, loans);
}

void give_back(Transaction &transaction, std::vector<Change> &changes, const Netdev &owner)
{
	const std::vector<Loan> loans = recall_loans();
	const Netdevs netdevs;
	std::vector<Loan> kept = loans;

	for (const Loan &loan : loans) {
		const auto is_alike = [&](const Loan &other) { return other.knob == loan.knob; };
		// A device may have gone without "rovectl down".
		const auto still_needs_it = [&](const Loan &other) {
			const Netdev *user = netdevs.find(other.owner);

			return is_alike(other) && other.owner != owner.index && user &&
			       device_on(user->name);
		};

		if (loan.owner == owner.index &&
		    std::none_of(loans.begin(), loans.end(), still_needs_it)) {
			turn(transaction, changes, loan.knob, loan.original);
			std::erase_if(kept, is_alike);
		}
	}
	std::erase_if(kept, [&](const Loan &loan) { return loan.owner == owner.index; });
	remember_loans(transaction, kept);
}

} // namespace rovectl
