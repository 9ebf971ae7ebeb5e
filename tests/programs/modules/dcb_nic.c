// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* For tests only: "ip link add type dcbnic" makes a netdev that has DCB and sends nothing. */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <net/dcbnl.h>
#include <net/rtnetlink.h>

/* Not 0, so that a test sees whether a change keeps it. */
#define CABLE_DELAY	32

static unsigned int refused_priorities;
module_param(refused_priorities, uint, 0644);
MODULE_PARM_DESC(refused_priorities, "a mask of those that cannot have PFC or a DSCP");

static bool refuses_in_bond;
module_param(refuses_in_bond, bool, 0644);
MODULE_PARM_DESC(refuses_in_bond, "as ice does");

/* As ixgbe has it at first, 0x05; or i40e and ice while their firmware runs LLDP, 0x0a. */
static u8 dcbx = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
module_param(dcbx, byte, 0644);
MODULE_PARM_DESC(dcbx, "DCB_CAP_DCBX_*: who negotiates DCB, and in which version");

/* Intel's drivers take IEEE settings in one mode alone, and ice none in a bond. */
static bool refuses_all(const struct net_device *ndev)
{
	return (dcbx & DCB_CAP_DCBX_LLD_MANAGED) || !(dcbx & DCB_CAP_DCBX_VER_IEEE) ||
	       (refuses_in_bond && netif_is_bond_slave(ndev));
}

static u8 get_dcbx(struct net_device *ndev)
{
	return dcbx;
}

static u8 set_dcbx(struct net_device *ndev, u8 mode)
{
	if (dcbx & DCB_CAP_DCBX_LLD_MANAGED)
		return 1;
	dcbx = mode;
	return 0;
}

static int get_pfc(struct net_device *ndev, struct ieee_pfc *pfc)
{
	*pfc = *(struct ieee_pfc *)netdev_priv(ndev);
	return 0;
}

static int set_pfc(struct net_device *ndev, struct ieee_pfc *pfc)
{
	if (refuses_all(ndev) || (pfc->pfc_en & refused_priorities))
		return -EINVAL;
	*(struct ieee_pfc *)netdev_priv(ndev) = *pfc;
	return 0;
}

static int set_app(struct net_device *ndev, struct dcb_app *app)
{
	if (app->priority >= IEEE_8021QAZ_MAX_TCS || (refused_priorities & BIT(app->priority)))
		return -EINVAL;
	return dcb_ieee_setapp(ndev, app);
}

static netdev_tx_t discard(struct sk_buff *skb, struct net_device *ndev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct dcbnl_rtnl_ops dcb_ops = {
	.getdcbx = get_dcbx,
	.setdcbx = set_dcbx,
	.ieee_getpfc = get_pfc,
	.ieee_setpfc = set_pfc,
	.ieee_setapp = set_app,
};

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = discard,
	.ndo_set_mac_address = eth_mac_addr,
};

static void setup(struct net_device *ndev)
{
	struct ieee_pfc *pfc = netdev_priv(ndev);

	ether_setup(ndev);
	eth_hw_addr_random(ndev);
	ndev->netdev_ops = &netdev_ops;
	ndev->dcbnl_ops = &dcb_ops;
	ndev->needs_free_netdev = true;
	pfc->pfc_cap = IEEE_8021QAZ_MAX_TCS;
	pfc->delay = CABLE_DELAY;
}

static struct rtnl_link_ops link_ops = {
	.kind = "dcbnic",
	.priv_size = sizeof(struct ieee_pfc),
	.setup = setup,
};

static int __init dcb_nic_init(void)
{
	return rtnl_link_register(&link_ops);
}

static void __exit dcb_nic_exit(void)
{
	rtnl_link_unregister(&link_ops);
}

module_init(dcb_nic_init);
module_exit(dcb_nic_exit);

MODULE_DESCRIPTION("A netdev with DCB, for rove's tests");
MODULE_LICENSE("Dual MIT/GPL");
