/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The release of the module, the provider and rovectl. debian/changelog names it too. */
#ifndef ROVE_VERSION_H
#define ROVE_VERSION_H

#define ROVE_VERSION	"0.3.0"
#define ROVE_VERSION_MAJOR	0
#define ROVE_VERSION_MINOR	3
#define ROVE_VERSION_PATCH	0

#endif /* ROVE_VERSION_H */
