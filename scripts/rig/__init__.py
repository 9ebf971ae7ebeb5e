# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The host's side of the guests that run rove."""
