// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/plan.hpp"

#include <algorithm>
#include <set>

#include <net/if_arp.h>

#include "host/rdma.hpp"

namespace rovectl
{
namespace
{

// Finds the netdev of a section, accepting [ETH0] for eth0. Netdev names are case-sensitive, so an
// exact match wins, and several inexact ones are an error.
const Netdev *find_ignoring_case(const Netdevs &netdevs, const DeviceConfig &config)
{
	const Netdev *found = nullptr;

	if (const Netdev *exact = netdevs.find(config.netdev))
		return exact;
	for (const Netdev &netdev : netdevs.all) {
		if (lower(netdev.name) != lower(config.netdev))
			continue;
		if (found)
			throw Error(fmt::format("{}{} could be {} or {}", config.origin,
						quote(config.netdev), quote(found->name),
						quote(netdev.name)));
		found = &netdev;
	}
	return found;
}

// A glob passes over lo, and over what cannot carry RoCE.
bool glob_takes(const Section &section, const Netdev &netdev)
{
	return section.covers(netdev.name) &&
	       (netdev.type == ARPHRD_ETHER || netdev.type == ARPHRD_NONE);
}

// For each section, the name of the device of a netdev that it names.
Strings automatic_names(const ConfigFile &file)
{
	std::set<std::string> taken, headings;
	Strings names;
	unsigned number = 0;

	for (const Section &section : file.sections)
		if (const Setting *name = section.config.find("name"))
			taken.insert(name->value);
	for (const Section &section : file.sections) {
		const std::string &heading = section.config.netdev;
		const bool is_first = headings.insert(heading).second || heading.empty();
		const bool adds_to_glob =
			std::any_of(file.sections.begin(), file.sections.end(),
				    [&](const Section &other) { return other.covers(heading); });
		std::string &name = names.emplace_back();

		if (is_first && !section.has_name && !section.is_glob() && !adds_to_glob)
			do
				name = fmt::format("rove{}", number++);
			while (taken.contains(name));
	}
	return names;
}

std::string without_digits(std::string text)
{
	std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
	return lower(text);
}

// What a heading that matches no netdev was probably meant to be. `meant` gets the netdevs that it
// may stand for.
std::string guess_mistake(const std::string &heading, const Netdevs &netdevs, Strings &meant)
{
	const Strings words = split(lower(heading), " ,|");
	const auto write = [&](const std::string &cause, const std::string &netdev) {
		meant.push_back(netdev);
		return fmt::format("{}; did you mean [{}]?", cause, netdev);
	};

	if (std::any_of(heading.begin(), heading.end(), [](char letter) { return letter & 0x80; }))
		return "matches no netdev, and has characters that are not ASCII; type it again";
	for (const char *word : {"global", "default", "defaults", "general", "common", "main",
				 "all", "settings", "options", "rove"})
		if (lower(heading) == word)
			return "is no netdev; settings for every netdev go under [*]";
	for (const Device &device : list_devices())
		if (lower(device.name) == lower(heading) && device.in_this_netns)
			return write("is an RDMA device, and a section is for a netdev",
				     device.netdev);
	if (without_digits(heading) == "rove" || lower(heading).starts_with("rove_"))
		return "looks like an RDMA device; name its netdev, and put \"name = " + heading +
		       "\" below that";
	for (const Netdev &netdev : netdevs.all) {
		for (const Address &address : netdev.addresses)
			if (address.text() == lower(heading.substr(0, heading.find('/'))))
				return write("is an address, and a section is for a netdev",
					     netdev.name);
		if (std::count(words.begin(), words.end(), lower(netdev.name)))
			meant.push_back(netdev.name);
	}
	if (words.size() > 1)
		return "is several words; a section has one netdev, or a glob such as [eth*]";
	// eth1 is no slip for eth0, but a netdev that has yet to appear.
	for (const Netdev &netdev : netdevs.all)
		if (without_digits(heading) == without_digits(netdev.name) &&
		    without_digits(heading) != lower(heading))
			return "";
	// Of a glob, only what comes before its first wildcard is compared.
	for (const size_t stem = heading.find_first_of("*?["); const Netdev &netdev : netdevs.all)
		if (is_slip_for(heading.substr(0, stem), netdev.name.substr(0, stem)))
			meant.push_back(netdev.name);
	if (meant.empty())
		return "";
	return fmt::format("matches no netdev; is it a slip for {}?", quote(meant.front()));
}

// The netdev that each section names, if there is one. Appends to `mistakes`.
std::vector<const Netdev *> named_netdevs(const ConfigFile &file, const Netdevs &netdevs,
					  std::vector<Error> &mistakes,
					  std::set<const Section *> &broken)
{
	std::vector<const Netdev *> named;

	for (const Section &section : file.sections) {
		const Netdev *netdev = nullptr;

		try {
			netdev = find_ignoring_case(netdevs, section.config);
			if (netdev && !section.is_broken &&
			    std::count(named.begin(), named.end(), netdev))
				throw Error(section.config.origin + quote(netdev->name) +
					    " has a section already");
		} catch (const Error &mistake) {
			mistakes.push_back(mistake);
			broken.insert(&section);
		}
		if (section.is_broken)
			broken.insert(&section);
		named.push_back(netdev);
	}
	return named;
}

} // namespace

std::string PlannedDevice::name() const
{
	const Setting *given = config.find("name");

	return given ? given->value : automatic_name;
}

std::string absence_of(const PlannedDevice &planned)
{
	const std::string heading = quote(planned.config.netdev);

	if (!planned.likely_mistake.empty())
		return planned.config.origin + heading + " " + planned.likely_mistake;
	return heading +
	       (planned.section->is_glob() ? " matches no netdev yet" : " does not exist yet");
}

Plan::Plan(const ConfigFile &file, const Netdevs &netdevs) : mistakes(file.mistakes)
{
	std::set<const Section *> broken;
	const std::vector<const Netdev *> named = named_netdevs(file, netdevs, mistakes, broken);
	const Strings names = automatic_names(file);
	const auto add = [&](const Section &section, const Netdev &netdev) -> PlannedDevice & {
		if (!find(netdev.name)) {
			devices.emplace_back().netdev = &netdev;
			devices.back().automatic_name = "rove_" + netdev.name;
		}

		auto &device = devices.at(find(netdev.name) - devices.data());

		if (broken.contains(&section)) {
			device.has_broken_section = true;
		} else {
			device.has_sound_section = true;
			device.config.override_with(section.config);
		}
		return device;
	};
	std::set<const Section *> used;

	for (const Section &section : file.sections) {
		for (const Netdev &netdev : netdevs.all) {
			if (!glob_takes(section, netdev))
				continue;
			add(section, netdev);
			used.insert(&section);
		}
	}
	for (size_t i = 0; i < named.size(); i++) {
		const Section &section = file.sections[i];

		if (named[i]) {
			PlannedDevice &device = add(section, *named[i]);

			device.section = &section;
			if (!names[i].empty())
				device.automatic_name = names[i];
		} else if (!used.contains(&section) && !broken.contains(&section)) {
			Strings meant;

			devices.push_back({nullptr, &section, section.config, names[i], true, false,
					   guess_mistake(section.config.netdev, netdevs, meant)});
			misspelt.insert(misspelt.end(), meant.begin(), meant.end());
		}
	}
}

const PlannedDevice *Plan::find(const std::string &netdev) const
{
	for (const PlannedDevice &device : devices)
		if (device.netdev && device.netdev->name == netdev)
			return &device;
	return nullptr;
}

} // namespace rovectl
