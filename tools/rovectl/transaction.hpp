// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Changes that are made all together or not at all.
#pragma once

#include <csignal>
#include <functional>

#include "base.hpp"

namespace rovectl
{

struct Change {
	std::string what;
	std::optional<std::string> from; // none if it did not exist
	std::optional<std::string> to;
};

class Transaction
{
public:
	using Action = std::function<void()>;

	explicit Transaction(bool dry_run);
	Transaction(const Transaction &) = delete;
	// Undoes all, latest first, unless commit() was called.
	~Transaction();

	bool is_dry_run() const { return dry_run_; }
	// In a dry run, nothing is called.
	void perform(const Action &action, const Action &undo);
	// Throws if the user has pressed Ctrl-C, which would otherwise leave half a job.
	void pause(int milliseconds);
	void commit();

private:
	bool dry_run_;
	Descriptor lock_;
	sigset_t interruptions_{};
	std::vector<Action> undo_;
};

} // namespace rovectl
