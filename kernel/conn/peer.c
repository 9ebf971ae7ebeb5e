// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The table of peers, which only ibv_modify_qp() and the end of a QP look at. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "conn/peer.h"
#include "proto/crc32.h"

/* Well above a host's interrupt moderation and the time of a few trains. */
#define LEAST_TARGET_NS		(1250 * NSEC_PER_USEC)

static DEFINE_HASHTABLE(peers, 10);
static DEFINE_MUTEX(peers_lock);
static u32 hash_seed __ro_after_init;
static u32 auto_target_ns __ro_after_init;

static bool peer_matches(const struct rove_peer *peer, const struct rove_port *port,
			 const struct rove_path *path)
{
	return peer->port == port && rove_address_equal(&peer->path.local, &path->local) &&
	       ipv6_addr_equal(&peer->path.remote, &path->remote) &&
	       !((peer->path.traffic_class ^ path->traffic_class) & ~INET_ECN_MASK) &&
	       peer->path.service_level == path->service_level;
}

/* Return: the peer that @path leads to, for rove_peer_put(); or NULL if memory is short. */
struct rove_peer *rove_peer_get(const struct rove_port *port, const struct rove_path *path)
{
	u32 hash = jhash(&path->remote, sizeof(path->remote),
			 hash_seed + path->traffic_class / 4 + ipv6_addr_hash(&path->local.ip));
	struct rove_peer *peer;

	mutex_lock(&peers_lock);
	hash_for_each_possible(peers, peer, link, hash)
		if (peer_matches(peer, port, path))
			goto found;

	peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	if (!peer)
		goto unlock;
	rove_peer_init(peer, port, auto_target_ns);
	peer->path = *path;
	hash_add(peers, &peer->link, hash);
found:
	WRITE_ONCE(peer->qps, peer->qps + 1);
unlock:
	mutex_unlock(&peers_lock);
	return peer;
}

/* The QP has left the window. @peer may be NULL. */
void rove_peer_put(struct rove_peer *peer)
{
	if (!peer)
		return;
	mutex_lock(&peers_lock);
	WRITE_ONCE(peer->qps, peer->qps - 1);
	if (!peer->qps) {
		hash_del(&peer->link);
		kfree(peer);
	}
	mutex_unlock(&peers_lock);
}

/*
 * A round trip includes both hosts' own work on the packets. On a very slow CPU,
 * such as an emulated one, that would pass for a queue. So the target is at least
 * as long as the ICRCs of 1 MiB take here.
 */
static u64 __init time_to_sum_a_mebibyte(void)
{
	static const u8 packet[SZ_4K] __initconst = {};
	u64 least_ns = U32_MAX / 256;
	int i;

	for (i = 0; i < 8; i++) {
		struct rove_crc32 crc = {};
		u64 start_ns = ktime_get_ns();

		local_bh_disable();
		rove_crc32_update(&crc, packet, sizeof(packet));
		rove_crc32_end_fpu(&crc);
		local_bh_enable();
		least_ns = min(least_ns, ktime_get_ns() - start_ns);
	}
	return least_ns * (SZ_1M / sizeof(packet));
}

void __init rove_peers_init(void)
{
	hash_seed = get_random_u32();
	auto_target_ns = max_t(u64, time_to_sum_a_mebibyte(), LEAST_TARGET_NS);
}
