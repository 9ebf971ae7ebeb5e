/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_VERBS_AH_H
#define ROVE_VERBS_AH_H

#include "object/ah.h"

struct rove_ib_ah {
	struct ib_ah ibah;
	struct rove_ah *ah;
};

static inline struct rove_ib_ah *to_rove_ib_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct rove_ib_ah, ibah);
}

#endif /* ROVE_VERBS_AH_H */
