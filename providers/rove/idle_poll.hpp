// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What a thread does when its polls keep finding no completion. As on an adapter, it just spins,
// unless $ROVE_IDLE_POLL says otherwise. The lab sets that, as all its hosts share a CPU.
#pragma once

namespace rove
{

enum class IdlePoll {
	spin,
	yield, // lets other threads run, such as the peer that it is waiting for
	sleep, // for virtual time, which passes only while every thread sleeps
};

extern const IdlePoll idle_poll;

void pause_if_idle(bool found_completion);

// Call it with no lock held.
inline void after_poll(bool found_completion)
{
	if (idle_poll != IdlePoll::spin)
		pause_if_idle(found_completion);
}

} // namespace rove
