/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Gathers a streak of posts into one train. */
#ifndef ROVE_VERBS_PLUG_H
#define ROVE_VERBS_PLUG_H

#include "transport/qp.h"

void rove_plug_doorbell(struct rove_qp *qp);
void rove_plugs_flush(const struct ib_pd *pd);
void rove_plugs_init(void);
void rove_plugs_exit(void);

#endif /* ROVE_VERBS_PLUG_H */
