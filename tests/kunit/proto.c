// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The code under test. Kbuild does not let two modules share an object. */
#include "proto/crc32.c"
#include "proto/dcqcn.c"
#include "proto/icrc.c"
#include "proto/packet.c"
#include "proto/recovery.c"
#include "proto/sequence.c"
#include "proto/trial.c"
