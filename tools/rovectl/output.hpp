// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the commands print: text.cpp for people, json.cpp for programs.
#pragma once

#include "doctor.hpp"
#include "setup.hpp"
#include "status.hpp"

namespace rovectl
{

struct Outcomes {
	std::vector<Outcome> all;
	bool dry_run = false;
};

void print_text(const Outcomes &outcomes);
void print_text(const std::vector<Status> &statuses, bool verbose);
void print_text(const std::vector<GidRow> &rows);
void print_text(const std::vector<QpRow> &rows);
void print_text(const std::vector<Reading> &readings, bool verbose);
void print_text(const Findings &findings);

// One object on one line. Keys may be added, and none is ever removed or changed.
void print_json(const Outcomes &outcomes);
void print_json(const std::vector<Status> &statuses);
void print_json(const std::vector<GidRow> &rows);
void print_json(const std::vector<QpRow> &rows);
void print_json(const std::vector<Reading> &readings);
void print_json(const Findings &findings);
void print_json(const Error &error);

void print_error(const Error &error, bool also_json);
bool is_healthy(const Findings &findings);
const char *level_name(Finding::Level level);
// As "fe80:0000:...", the way that sysfs has it.
std::string gid_text(const Address &address);
// Linux allows any bytes in a name. Those that are not UTF-8 become U+FFFD.
std::string as_utf8(const std::string &bytes);

} // namespace rovectl
