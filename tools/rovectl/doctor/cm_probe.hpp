// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Asks a peer's kernel for an answer over UDP port 4791.
#pragma once

#include <sys/socket.h>

#include "base.hpp"

namespace rovectl
{

// Returns whether the peer's connection manager has answered. Throws if this host cannot ask.
bool peer_answers_roce(const sockaddr &source, const sockaddr &peer);

} // namespace rovectl
