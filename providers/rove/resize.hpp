// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "mapping.hpp"

namespace rove
{

// Moves a CQ or an SRQ to a new ring, which `mapping` then holds and `response` describes. A
// failure leaves the queue as it was. `resize(request)` gives the command, which fills `response`.
template <typename Resize>
int replace_ring(Mapping &mapping, int command_fd, const rove_queue_resp &response, Resize resize)
{
	const auto step = [&](rove_resize_step which) { return resize({which, 0}); };
	Mapping next;
	int error = step(ROVE_RESIZE_PREPARE);

	if (error == EOPNOTSUPP) {
		// An older module knows only the move, and then a failed mmap() loses the queue.
		error = step(ROVE_RESIZE_MOVE);
		if (!error)
			error = next.map(command_fd, response.mapping);
	} else if (!error) {
		error = next.map(command_fd, response.mapping);
		if (!error)
			error = step(ROVE_RESIZE_MOVE);
		if (error)
			step(ROVE_RESIZE_CANCEL);
	}
	if (!error)
		mapping.swap(next);
	return error;
}

} // namespace rove
