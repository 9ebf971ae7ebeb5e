// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/transaction.hpp"

#include "host/state.hpp"

namespace rovectl
{

Transaction::Transaction(bool dry_run)
    : dry_run_(dry_run), lock_(dry_run ? Descriptor() : lock_changes())
{
	sigemptyset(&interruptions_);
	for (const int signal : {SIGHUP, SIGINT, SIGTERM})
		sigaddset(&interruptions_, signal);
	sigprocmask(SIG_BLOCK, &interruptions_, &earlier_mask_);
}

Transaction::~Transaction()
{
	roll_back();
	sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

void Transaction::roll_back()
{
	for (auto undo = undo_.rbegin(); undo != undo_.rend(); ++undo) {
		try {
			(*undo)();
		} catch (const std::exception &error) {
			std::fprintf(stderr, "rovectl: a change could not be undone: %s\n",
				     error.what());
		}
	}
	undo_.clear();
}

void Transaction::perform(const Action &action, const Action &undo)
{
	if (dry_run_)
		return;
	action();
	undo_.push_back(undo);
}

void Transaction::sleep_interruptible(int milliseconds)
{
	const timespec time{milliseconds / 1000, milliseconds % 1000 * 1000000L};

	if (sigtimedwait(&interruptions_, nullptr, &time) > 0)
		throw Error("interrupted", "", EINTR);
}

void Transaction::commit()
{
	sleep_interruptible(0);
	undo_.clear();
}

} // namespace rovectl
