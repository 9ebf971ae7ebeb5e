// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The code under test. Kbuild does not let two modules share an object. */
#include "cc/dcqcn.c"
#include "proto/crc32.c"
#include "proto/gso_probe.c"
#include "proto/icrc.c"
#include "proto/packet.c"
#include "proto/reorder.c"
