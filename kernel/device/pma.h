/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_DEVICE_PMA_H
#define ROVE_DEVICE_PMA_H

#include <rdma/ib_mad.h>

int rove_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *in_wc,
		     const struct ib_grh *in_grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

#endif /* ROVE_DEVICE_PMA_H */
