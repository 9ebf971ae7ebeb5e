/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#include "proto/crc32_clmul.S"
