/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The pages that each CPU builds its trains in. */
#ifndef ROVE_NET_PAGES_H
#define ROVE_NET_PAGES_H

#include <linux/mm_types.h>

struct page_frag *rove_pages_next(void);
void rove_pages_exit(void);

#endif /* ROVE_NET_PAGES_H */
