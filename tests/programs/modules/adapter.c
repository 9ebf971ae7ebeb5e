// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * For tests only: the netdev b0, with an RDMA adapter at the far end of its cable. The adapter
 * streams WRITEs from 192.0.2.1 to 192.0.2.2 at a rate that this host's CPU has no part in. It has
 * no window, goes back N, numbers its IP IDs at random, and obeys CNPs by DCQCN.
 */
#include <linux/crc32.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/module.h>
#include <linux/udp.h>
#include <net/inet_ecn.h>
#include <net/ip.h>

#include "compat/hrtimer.h"
#include "proto/packet.h"
#include "proto/psn.h"

#define MTU		1024
#define MESSAGE		64	/* packets */
#define RING		512
#define INTERRUPT_NS	(20 * NSEC_PER_USEC)
#define ACK_TIMEOUT_NS	(4 * NSEC_PER_MSEC)

/* DCQCN's constants. */
#define ALPHA_ONE	65536
#define ALPHA_GAIN	256
#define ALPHA_NS	(55 * NSEC_PER_USEC)
#define STAGE_NS	(300 * NSEC_PER_USEC)
#define FAST_STAGES	5
#define STEP_KBPS	5000

static unsigned int qpn, rkey;
static unsigned long long address;
module_param(qpn, uint, 0644);
module_param(rkey, uint, 0644);
module_param(address, ullong, 0644);

static bool ecn, pfc;
module_param(ecn, bool, 0644);
MODULE_PARM_DESC(ecn, "its frames are ECN-capable");
module_param(pfc, bool, 0644);
MODULE_PARM_DESC(pfc, "it pauses while the receive ring is full");

static unsigned int sent, dropped, acked_psn;
module_param(sent, uint, 0444);
module_param(dropped, uint, 0444);
module_param(acked_psn, uint, 0444);

struct frame {
	struct iphdr ip;
	struct udphdr udp;
	__be32 bth[3];
	__be32 more[];
};

static struct net_device *ndev;
static struct napi_struct napi;
static struct hrtimer interrupt;

static DEFINE_SPINLOCK(lock);	/* taken with BHs off; guards the counters and all below */
static u32 ring[RING], ring_head, ring_tail;
static u32 next_psn, line_kbps, rate_kbps, target_kbps, alpha, stage;
static u64 next_frame_ns, next_alpha_ns, next_stage_ns, timeout_ns;

static void run_timers(u64 now_ns)
{
	for (; next_alpha_ns <= now_ns; next_alpha_ns += ALPHA_NS)
		alpha -= alpha / ALPHA_GAIN;
	for (; next_stage_ns <= now_ns; next_stage_ns += STAGE_NS) {
		if (++stage > FAST_STAGES)
			target_kbps = min(target_kbps + STEP_KBPS, line_kbps);
		rate_kbps = (rate_kbps + target_kbps) / 2;
	}
	if (timeout_ns <= now_ns) {
		next_psn = acked_psn;
		timeout_ns = now_ns + ACK_TIMEOUT_NS;
	}
}

/* Puts the frames that have been sent since the last call into the ring. Return: the time. */
static u64 catch_up(void)
{
	u64 now_ns = ktime_get_ns();

	while (line_kbps && next_frame_ns <= now_ns) {
		bool is_full = ring_tail - ring_head == RING;

		run_timers(next_frame_ns);
		next_frame_ns += MTU * 8000000ULL / rate_kbps;
		if (is_full && pfc)
			continue;
		if (is_full)
			dropped++;
		else
			ring[ring_tail++ % RING] = next_psn;
		next_psn++;
		sent++;
	}
	return now_ns;
}

static void on_cnp(u64 now_ns)
{
	target_kbps = rate_kbps;
	rate_kbps = max_t(u32, rate_kbps - (u64)rate_kbps * alpha / (2 * ALPHA_ONE), STEP_KBPS);
	alpha += (ALPHA_ONE - alpha) / ALPHA_GAIN;
	stage = 0;
	next_alpha_ns = now_ns + ALPHA_NS;
	next_stage_ns = now_ns + STAGE_NS;
}

static void on_ack(u32 psn, u8 syndrome, u64 now_ns)
{
	acked_psn = rove_psn_widen(psn, acked_psn) + (syndrome == ROVE_ACK);
	if (syndrome != ROVE_ACK || rove_psn_before(next_psn, acked_psn))
		next_psn = acked_psn;
	timeout_ns = now_ns + ACK_TIMEOUT_NS;
}

static netdev_tx_t adapter_xmit(struct sk_buff *skb, struct net_device *dev)
{
	const struct frame *frame = (void *)(skb->data + ETH_HLEN);

	spin_lock(&lock);
	if (skb->protocol == htons(ETH_P_IP) && frame->ip.protocol == IPPROTO_UDP) {
		if (ntohl(frame->bth[0]) >> 24 == ROVE_OPCODE_CNP)
			on_cnp(catch_up());
		else
			on_ack(ntohl(frame->bth[2]), ntohl(frame->more[0]) >> 24, catch_up());
	}
	spin_unlock(&lock);
	consume_skb(skb);
	return NETDEV_TX_OK;
}

/* The fields that the ICRC leaves out are all ones until it has been computed. */
static void fill_frame(struct frame *frame, u32 len, u32 psn)
{
	bool is_first = psn % MESSAGE == 0, is_last = psn % MESSAGE == MESSAGE - 1;
	u8 opcode = rove_data_operation(ROVE_IS_WRITE, is_first, is_last);
	const u64 ones = U64_MAX;

	*frame = (struct frame){
		.ip = { .version = 4, .ihl = 5, .tos = 0xff, .tot_len = htons(len),
			.id = htons(get_random_u32()), .frag_off = htons(IP_DF), .ttl = 0xff,
			.protocol = IPPROTO_UDP, .check = (__force __sum16)0xffff,
			.saddr = htonl(0xc0000201), .daddr = htonl(0xc0000202) },
		.udp = { htons(50000), htons(4791), htons(len - sizeof(struct iphdr)),
			 CSUM_MANGLED_0 },
		.bth = { htonl(opcode << 24 | ROVE_DEFAULT_PKEY), htonl(~ROVE_QPN_MASK | qpn),
			 htonl((u32)is_last << 31 | (psn & ROVE_PSN_MASK)) },
	};
	if (is_first) {
		frame->more[0] = htonl(upper_32_bits(address));
		frame->more[1] = htonl(lower_32_bits(address));
		frame->more[2] = htonl(rkey);
		frame->more[3] = htonl(MESSAGE * MTU);
	}
	len -= ROVE_ICRC_LEN;
	*(__le32 *)((u8 *)frame + len) =
		cpu_to_le32(~crc32_le(crc32_le(~0, (u8 *)&ones, sizeof(ones)), (u8 *)frame, len));

	frame->ip.tos = ecn ? INET_ECN_ECT_0 : 0;
	frame->udp.check = 0;
	frame->bth[1] = htonl(qpn);
	ip_send_check(&frame->ip);
}

static void receive(u32 psn)
{
	u32 len = sizeof(struct frame) + (psn % MESSAGE ? 0 : 16) + MTU + ROVE_ICRC_LEN;
	struct sk_buff *skb = napi_alloc_skb(&napi, ETH_HLEN + len);
	struct ethhdr *ethernet;

	if (!skb)
		return;
	ethernet = skb_put_zero(skb, ETH_HLEN + len);
	ether_addr_copy(ethernet->h_dest, ndev->dev_addr);
	ethernet->h_proto = htons(ETH_P_IP);
	fill_frame((void *)(ethernet + 1), len, psn);
	skb->protocol = eth_type_trans(skb, ndev);
	napi_gro_receive(&napi, skb);
}

static int adapter_poll(struct napi_struct *unused, int budget)
{
	int done;
	u32 psn;

	for (done = 0; done < budget; done++) {
		spin_lock(&lock);
		catch_up();
		if (ring_head == ring_tail) {
			spin_unlock(&lock);
			break;
		}
		psn = ring[ring_head++ % RING];
		spin_unlock(&lock);
		receive(psn);
	}
	if (done < budget && napi_complete_done(&napi, done) && READ_ONCE(line_kbps))
		hrtimer_start(&interrupt, INTERRUPT_NS, HRTIMER_MODE_REL);
	return done;
}

static enum hrtimer_restart adapter_interrupt(struct hrtimer *timer)
{
	napi_schedule(&napi);
	return HRTIMER_NORESTART;
}

static int set_mbps(const char *text, const struct kernel_param *param)
{
	u64 now_ns = ktime_get_ns();
	u16 mbps;
	int err = ndev ? kstrtou16(text, 0, &mbps) : -ENODEV;

	if (err)
		return err;
	spin_lock_bh(&lock);
	WRITE_ONCE(line_kbps, mbps * 1000);
	rate_kbps = line_kbps;
	target_kbps = line_kbps;
	alpha = ALPHA_ONE;
	next_frame_ns = now_ns;
	next_alpha_ns = now_ns + ALPHA_NS;
	next_stage_ns = now_ns + STAGE_NS;
	timeout_ns = now_ns + ACK_TIMEOUT_NS;
	napi_schedule(&napi);
	spin_unlock_bh(&lock);
	return 0;
}

module_param_call(mbps, set_mbps, NULL, NULL, 0200);
MODULE_PARM_DESC(mbps, "the payload's rate until a CNP comes; 0 stops the adapter");

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = adapter_xmit,
	.ndo_set_mac_address = eth_mac_addr,
};

/* It tells ethtool of four receive queues and of settings that do nothing, for the doctor. */
static u32 rx_usecs = 50;

static void get_channels(struct net_device *dev, struct ethtool_channels *channels)
{
	channels->combined_count = 4;
}

static int get_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			struct kernel_ethtool_coalesce *more, struct netlink_ext_ack *extack)
{
	coalesce->rx_coalesce_usecs = rx_usecs;
	return 0;
}

static int set_coalesce(struct net_device *dev, struct ethtool_coalesce *coalesce,
			struct kernel_ethtool_coalesce *more, struct netlink_ext_ack *extack)
{
	rx_usecs = coalesce->rx_coalesce_usecs;
	return 0;
}

#ifdef HAVE_RXFH_FIELDS
static u32 hash_fields = RXH_IP_SRC | RXH_IP_DST;

static int get_rxfh_fields(struct net_device *dev, struct ethtool_rxfh_fields *fields)
{
	fields->data = hash_fields;
	return 0;
}

static int set_rxfh_fields(struct net_device *dev, const struct ethtool_rxfh_fields *fields,
			   struct netlink_ext_ack *extack)
{
	hash_fields = fields->data;
	return 0;
}
#endif

static const struct ethtool_ops ethtool_ops = {
	.supported_coalesce_params = ETHTOOL_COALESCE_RX_USECS,
	.get_channels = get_channels,
	.get_coalesce = get_coalesce,
	.set_coalesce = set_coalesce,
#ifdef HAVE_RXFH_FIELDS
	.get_rxfh_fields = get_rxfh_fields,
	.set_rxfh_fields = set_rxfh_fields,
#endif
};

static int __init adapter_init(void)
{
	int err;

	ndev = alloc_netdev(0, "b0", NET_NAME_PREDICTABLE, ether_setup);
	if (!ndev)
		return -ENOMEM;
	eth_hw_addr_random(ndev);
	ndev->netdev_ops = &netdev_ops;
	ndev->ethtool_ops = &ethtool_ops;
	hrtimer_setup(&interrupt, adapter_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	netif_napi_add(ndev, &napi, adapter_poll);
	err = register_netdev(ndev);
	if (err)
		free_netdev(ndev);
	else
		napi_enable(&napi);
	return err;
}

static void __exit adapter_exit(void)
{
	WRITE_ONCE(line_kbps, 0);
	napi_disable(&napi);
	hrtimer_cancel(&interrupt);
	unregister_netdev(ndev);
	free_netdev(ndev);
}

module_init(adapter_init);
module_exit(adapter_exit);

MODULE_DESCRIPTION("A netdev that an RDMA adapter sends to, for rove's tests");
MODULE_LICENSE("Dual MIT/GPL");
