// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/bitfield.h>
#include <linux/jhash.h>
#include <net/sch_generic.h>

#include "net/evidence.h"
#include "net/train.h"
#include "proto/gso_probe.h"

#define LIFETIME_SECONDS	60

#define ENTRY_HASH		GENMASK_ULL(63, 32)
#define ENTRY_SECOND		GENMASK_ULL(31, 8)
#define ENTRY_PACKETS		GENMASK_ULL(7, 0)

/*
 * For each pair of addresses, by their hash: the longest train that an RC QP has lately had
 * delivered. An entry is one word, and so needs no lock.
 */
static u64 entries[256];

static u32 evidence_hash(const struct rove_path *path)
{
	u32 place = jhash_2words(path->local.net_cookie, path->local.ifindex, 0);

	return __ipv6_addr_jhash(&path->remote, __ipv6_addr_jhash(&path->local.ip, place));
}

/*
 * Records that a train of so many @packets has arrived on @path. With 0, trains on it have been
 * failing.
 */
void rove_evidence_set(const struct rove_path *path, u32 packets)
{
	u32 hash = evidence_hash(path);

	WRITE_ONCE(entries[hash % ARRAY_SIZE(entries)],
		   FIELD_PREP(ENTRY_HASH, hash) | FIELD_PREP(ENTRY_PACKETS, packets) |
		   FIELD_PREP(ENTRY_SECOND, ktime_get_seconds()));
}

static u32 evidence_from_rc(const struct rove_path *path)
{
	u32 hash = evidence_hash(path);
	u64 entry = READ_ONCE(entries[hash % ARRAY_SIZE(entries)]);
	u32 age = (ktime_get_seconds() - FIELD_GET(ENTRY_SECOND, entry)) & FIELD_MAX(ENTRY_SECOND);
	u32 packets = FIELD_GET(ENTRY_PACKETS, entry);

	return FIELD_GET(ENTRY_HASH, entry) == hash && age < LIFETIME_SECONDS &&
	       packets >= ROVE_GSO_NIC_SIZE ? packets : 1;
}

/* Is the peer a rove device on @ndev? */
static bool evidence_peer_is_on(const struct rove_path *path, const struct net_device *ndev)
{
	const struct rove_gid *gid;
	struct rove_address address;

	if (!ndev)
		return false;
	rove_address_init(&address, (const union ib_gid *)&path->remote, ndev);
	gid = rove_gid_find(&address, NULL);
	return gid && !gid->is_group;
}

/**
 * rove_evidence_quota() - how many packets an unreliable QP may put in its next train
 * @path: where it goes
 * @trusted: the "segmentation" setting is "on"
 * @packets_if_queued: the most that should wait in a qdisc as one skb
 *
 * Call under RCU with BHs off.
 *
 * Return: at least 1.
 */
u32 rove_evidence_quota(const struct rove_path *path, bool trusted, u32 packets_if_queued)
{
	const struct rove_gid *gid = rove_gid_find(&path->local, NULL);
	u32 packets = ROVE_TRAIN_MAX_PACKETS;
	struct netdev_queue *queue;
	struct net_device *ndev;

	if (!gid || gid->is_group)
		return 1;
	ndev = gid->ndev;
	if (evidence_peer_is_on(path, ndev))
		ndev = dev_net(ndev)->loopback_dev;
	else if (!trusted && !(ndev->netdev_ops->ndo_get_peer_dev &&
			       evidence_peer_is_on(path, ndev->netdev_ops->ndo_get_peer_dev(ndev))))
		packets = evidence_from_rc(path);

	queue = netdev_get_tx_queue(ndev, 0);
	if (!rcu_dereference_bh(queue->qdisc)->enqueue)
		return packets;
	/* A shaper may cut a train up, and drop some of its packets without telling. */
	if (!trusted && !(rcu_dereference_bh(queue->qdisc)->flags & TCQ_F_CAN_BYPASS))
		return 1;
	return clamp(packets_if_queued, 1U, packets);
}
