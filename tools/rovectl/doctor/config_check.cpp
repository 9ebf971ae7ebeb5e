// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "doctor/config_check.hpp"

#include "commands/apply.hpp"

namespace rovectl
{

// A device that "rovectl up" has made is not held against the file, but one with a section is.
ConfigReport diagnose_config()
{
	const std::string path = default_config_path, edit = "editor " + path + " && rovectl apply";
	ConfigReport report;
	Outcomes trial;

	if (access(path.c_str(), R_OK))
		return report;
	try {
		trial = run_apply(path, {.only = "", .dry_run = true, .keep = true, .force = true});
	} catch (const Error &error) {
		trial.errors.push_back(error);
	}

	for (const Error &error : trial.errors)
		report.findings.push_back({Finding::fault, "config", "", error.what(), edit});
	for (const Outcome &outcome : trial.all) {
		const auto device = device_on(outcome.netdev);
		Strings differences;

		// A note that has a line is about a likely mistake.
		for (const std::string &note : outcome.notes)
			if (note.starts_with(path + ":"))
				report.findings.push_back(
					{Finding::warning, "config", "", note, edit});
		if (outcome.changes.empty())
			continue;
		for (const Change &change : outcome.changes)
			differences.push_back(change.what);
		report.adds_device |= !device;
		report.findings.push_back(
			{Finding::warning, "config", device ? device->name : "",
			 device ? "a boot would change this: " + join(differences, ", ") :
				  quote(outcome.netdev) + " has a section, but no device",
			 "rovectl apply --netdev " + quote(outcome.netdev)});
	}
	return report;
}

} // namespace rovectl
