// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Settings, as flat files of the device: the one group that every namespace sees.
 * DCQCN's have the names and units of mlx5's cc_params.
 */
#include <linux/sizes.h>

#include "device/device.h"

#define MAX_PERIOD_US	1000000

/* A u32 in struct rove_settings: one of some names, or else a number. */
struct setting {
	struct device_attribute attr;
	size_t offset;
	const char *const *names;
	u32 min;
	u32 max;
	bool may_be_auto;
};

static struct rove_settings *settings_of(struct device *dev)
{
	return &to_rove_port(rdma_device_to_ibdev(dev))->settings;
}

static ssize_t setting_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct setting *setting = container_of(attr, struct setting, attr);
	const u32 *field = (void *)settings_of(dev) + setting->offset;
	u32 value = READ_ONCE(*field);

	if (setting->names)
		return sysfs_emit(buf, "%s\n", setting->names[value]);
	return value == ROVE_AUTO ? sysfs_emit(buf, "auto\n") : sysfs_emit(buf, "%u\n", value);
}

static int parse_name(const char *const *names, const char *word, u32 *value)
{
	for (*value = 0; names[*value]; ++*value)
		if (!strcasecmp(word, names[*value]))
			return 0;
	return -EINVAL;
}

/* Decimal, or hexadecimal after "0x". A leading zero does not make it octal. */
static int parse_number(const char *word, u32 min, u32 max, u32 *value)
{
	int err = kstrtou32(word, strncasecmp(word, "0x", 2) ? 10 : 16, value);

	return err || *value < min || *value > max ? -EINVAL : 0;
}

static int setting_parse(const struct setting *setting, const char *word, u32 *value)
{
	if (setting->names)
		return parse_name(setting->names, word, value);
	if (!setting->may_be_auto || strcasecmp(word, "auto"))
		return parse_number(word, setting->min, setting->max, value);
	*value = ROVE_AUTO;
	return 0;
}

static ssize_t setting_store(struct device *dev, struct device_attribute *attr, const char *buf,
			     size_t count)
{
	const struct setting *setting = container_of(attr, struct setting, attr);
	u32 *field = (void *)settings_of(dev) + setting->offset;
	char text[32];
	u32 value;

	if (!rove_may_administer(rdma_device_to_ibdev(dev)))
		return -EPERM;
	if (strscpy(text, buf, sizeof(text)) != count || setting_parse(setting, strim(text),
								       &value))
		return -EINVAL;
	WRITE_ONCE(*field, value);
	return count;
}

static ssize_t dscp2prio_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const u8 *map = settings_of(dev)->priority_of_dscp;
	int dscp, len = 0;

	for (dscp = 0; dscp < ROVE_DSCPS; dscp++)
		len += sysfs_emit_at(buf, len, "%u%c", READ_ONCE(map[dscp]),
				     dscp + 1 < ROVE_DSCPS ? ' ' : '\n');
	return len;
}

static int store_one_priority(u8 *map, char *text)
{
	char *dscp_text = strsep(&text, ",");
	u32 dscp, priority;

	if (parse_number(strim(dscp_text), 0, ROVE_DSCPS - 1, &dscp) ||
	    parse_number(strim(text), 0, ROVE_PRIORITIES - 1, &priority))
		return -EINVAL;
	WRITE_ONCE(map[dscp], priority);
	return 0;
}

static int store_all_priorities(u8 *map, char *text)
{
	u32 priorities[ROVE_DSCPS];
	int dscp;

	for (dscp = 0; dscp < ROVE_DSCPS && text; dscp++) {
		text = skip_spaces(text);
		if (parse_number(strsep(&text, " \t\r\n"), 0, ROVE_PRIORITIES - 1,
				 &priorities[dscp]))
			return -EINVAL;
	}
	if (dscp < ROVE_DSCPS || text)
		return -EINVAL;

	for (dscp = 0; dscp < ROVE_DSCPS; dscp++)
		WRITE_ONCE(map[dscp], priorities[dscp]);
	return 0;
}

/* Takes "DSCP,PRIORITY", or the priorities of all 64. */
static ssize_t dscp2prio_store(struct device *dev, struct device_attribute *attr, const char *buf,
			       size_t count)
{
	u8 *map = settings_of(dev)->priority_of_dscp;
	char *text;
	int err;

	if (!rove_may_administer(rdma_device_to_ibdev(dev)))
		return -EPERM;
	text = kmemdup_nul(buf, count, GFP_KERNEL);
	if (!text)
		return -ENOMEM;
	err = strchr(text, ',') ? store_one_priority(map, text) :
				  store_all_priorities(map, strim(text));
	kfree(text);
	return err ?: count;
}
static DEVICE_ATTR_RW(dscp2prio);

static ssize_t board_id_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "rove\n");
}
static DEVICE_ATTR_RO(board_id);

static ssize_t roce_v1_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, to_rove_port(rdma_device_to_ibdev(dev))->has_v1 ? "on\n" : "off\n");
}
static DEVICE_ATTR_RO(roce_v1);

static const char *const segmentation_names[] = {
	[ROVE_SEGMENTATION_AUTO] = "auto",
	[ROVE_SEGMENTATION_ON] = "on",
	[ROVE_SEGMENTATION_OFF] = "off",
	NULL
};

static const char *const cc_names[] = {
	[ROVE_CC_AUTO] = "auto",
	[ROVE_CC_DCQCN] = "dcqcn",
	[ROVE_CC_DELAY] = "delay",
	NULL
};

static const char *const off_on_names[] = { "off", "on", NULL };

static const char *const trust_names[] = {
	[ROVE_TRUST_DSCP] = "dscp",
	[ROVE_TRUST_PCP] = "pcp",
	NULL
};

#define FILE_FOR(name, field) \
	.attr = __ATTR(name, 0644, setting_show, setting_store), \
	.offset = offsetof(struct rove_settings, field)
#define CHOICE(name, field, list) { FILE_FOR(name, field), .names = (list) }
#define NUMBER(name, field, low, high) { FILE_FOR(name, field), .min = (low), .max = (high) }
#define OR_AUTO(name, field, low, high) \
	{ FILE_FOR(name, field), .min = (low), .max = (high), .may_be_auto = true }

static struct setting settings[] = {
	CHOICE(segmentation, segmentation, segmentation_names),
	CHOICE(trust, trust, trust_names),
	NUMBER(traffic_class, traffic_class, 0, U8_MAX),

	CHOICE(congestion_control, cc.choice, cc_names),
	OR_AUTO(delay_target_us, cc.delay_target_us, 10, MAX_PERIOD_US),
	CHOICE(repath, repath, off_on_names),
	CHOICE(busy_poll, busy_poll, off_on_names),
	CHOICE(nak_whole_messages, nak_whole_messages, off_on_names),

	CHOICE(strict, strict, off_on_names),
	NUMBER(strict_seed, strict_seed, 0, S32_MAX),

	NUMBER(np_enable, np_priorities, 0, U8_MAX),
	NUMBER(np_cnp_dscp, cnp_dscp, 0, ROVE_DSCPS - 1),
	NUMBER(np_cnp_prio, cnp_priority, 0, ROVE_PRIORITIES - 1),
	NUMBER(np_cnp_prio_mode, cnp_takes_flows_priority, 0, 1),
	NUMBER(np_min_time_between_cnps, cnp_interval_us, 0, MAX_PERIOD_US),

	NUMBER(rp_enable, rp_priorities, 0, U8_MAX),
	NUMBER(rp_dce_tcp_g, cc.dcqcn.alpha_kept, 0, ROVE_ALPHA_SETTING_ONE - 1),
	OR_AUTO(rp_dce_tcp_rtt, cc.dcqcn.alpha_period_us, 1, MAX_PERIOD_US),
	NUMBER(rp_initial_alpha_value, cc.dcqcn.first_alpha, 0, ROVE_ALPHA_SETTING_ONE),
	OR_AUTO(rp_rate_to_set_on_first_cnp, cc.dcqcn.first_mbps, 0, ROVE_MAX_MBPS),
	NUMBER(rp_gd, cc.dcqcn.cut_shift, 10, 11),
	NUMBER(rp_min_dec_fac, cc.dcqcn.min_percent_left, 0, 100),
	NUMBER(rp_min_rate, cc.dcqcn.min_mbps, 1, ROVE_MAX_MBPS),
	NUMBER(rp_max_rate, cc.dcqcn.max_mbps, 0, ROVE_MAX_MBPS),
	OR_AUTO(rp_rate_reduce_monitor_period, cc.dcqcn.cut_period_us, 0, MAX_PERIOD_US),
	NUMBER(rp_clamp_tgt_rate, cc.dcqcn.always_clamp, 0, 1),
	NUMBER(rp_clamp_tgt_rate_ati, cc.dcqcn.clamp_after_timer, 0, 1),
	OR_AUTO(rp_time_reset, cc.dcqcn.stage_us, 1, MAX_PERIOD_US),
	OR_AUTO(rp_byte_reset, cc.dcqcn.stage_64_bytes, 0, SZ_16M),
	NUMBER(rp_threshold, cc.dcqcn.fast_stages, 0, 31),
	OR_AUTO(rp_ai_rate, cc.dcqcn.additive_mbps, 0, ROVE_MAX_MBPS),
	OR_AUTO(rp_hai_rate, cc.dcqcn.hyper_mbps, 0, ROVE_MAX_MBPS),
};

static struct attribute *const other_files[] = {
	&dev_attr_dscp2prio.attr,
	&dev_attr_board_id.attr,
	&dev_attr_roce_v1.attr,
	&rove_attr_inject.attr,
	&rove_attr_netdev.attr,
	&rove_attr_netns_cookie.attr,
};

static struct attribute *files[ARRAY_SIZE(settings) + ARRAY_SIZE(other_files) + 1];

static const struct attribute_group group = {
	.attrs = files,
};

/* Call before any link is added. */
void rove_sysfs_init(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(settings); i++)
		files[i] = &settings[i].attr.attr;
	memcpy(&files[i], other_files, sizeof(other_files));
}

const struct ib_device_ops rove_sysfs_ops = {
	.device_group = &group,
};
