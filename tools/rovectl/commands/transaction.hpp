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

// Unless it is a dry run, a transaction holds the lock of lock_changes(). It also blocks SIGHUP,
// SIGINT and SIGTERM, which would otherwise end the process with its changes half made.
class Transaction
{
public:
	using Action = std::function<void()>;

	explicit Transaction(bool dry_run);
	Transaction(const Transaction &) = delete;
	// Undoes the actions that have not been committed.
	~Transaction();

	bool is_dry_run() const { return dry_run_; }
	// Runs `action` and, if that returns, keeps `undo` for a rollback. A dry run calls neither.
	void perform(const Action &action, const Action &undo);
	// Throws an Error with the code EINTR if one of the blocked signals is pending or arrives
	// in that time, which leads to a rollback.
	void sleep_interruptible(int milliseconds);
	// Makes the actions so far final. More may follow.
	void commit();
	// Undoes every action since the last commit(), the latest first.
	void roll_back();

private:
	bool dry_run_;
	Descriptor lock_;
	sigset_t interruptions_{};
	sigset_t earlier_mask_{};
	std::vector<Action> undo_;
};

} // namespace rovectl
