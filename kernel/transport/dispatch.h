/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Takes each received packet to the part of the QP that it is for. */
#ifndef ROVE_TRANSPORT_DISPATCH_H
#define ROVE_TRANSPORT_DISPATCH_H

#include "net/rx.h"

void rove_dispatch(struct rove_rx *rx);

#endif /* ROVE_TRANSPORT_DISPATCH_H */
