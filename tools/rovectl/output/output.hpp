// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the commands print: text.cpp for people, json.cpp for programs.
#pragma once

#include "commands/inject.hpp"
#include "commands/queues.hpp"
#include "commands/setup.hpp"
#include "commands/status.hpp"
#include "commands/why.hpp"
#include "doctor/finding.hpp"

namespace rovectl
{

void print_text(const Outcomes &outcomes);
void print_text(const std::vector<Status> &statuses, bool verbose);
void print_text(const std::vector<GidRow> &rows);
void print_text(const Queues &queues);
void print_text(const std::vector<CounterSample> &samples, bool verbose);
void print_text(const Findings &findings);
void print_text(const Failures &failures);
void print_text(const DeviceRules &rules);

// Each prints one object on one line. Scripts rely on the keys, so keys may be added but never
// removed or changed.
void print_json(const Outcomes &outcomes);
void print_json(const std::vector<Status> &statuses);
void print_json(const std::vector<GidRow> &rows);
void print_json(const Queues &queues);
void print_json(const std::vector<CounterSample> &samples);
void print_json(const Findings &findings);
void print_json(const Failures &failures); // an array
void print_json(const DeviceRules &rules);
void print_json(const Error &error);

void print_error(const Error &error, bool also_json);
// Replaces bytes that are not valid UTF-8 with U+FFFD. Linux allows them in names, and Prometheus
// does not allow them in labels.
std::string as_utf8(const std::string &bytes);

} // namespace rovectl
