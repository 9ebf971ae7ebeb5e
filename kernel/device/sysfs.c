// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Settings, as flat files of the device: the one group that every namespace sees. */
#include "device/device.h"

static const char *const segmentation_names[] = {
	[ROVE_SEGMENTATION_AUTO] = "auto",
	[ROVE_SEGMENTATION_ON] = "on",
	[ROVE_SEGMENTATION_OFF] = "off",
};

static struct rove_port *port_of(struct device *dev)
{
	return to_rove_port(rdma_device_to_ibdev(dev));
}

static ssize_t segmentation_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", segmentation_names[READ_ONCE(port_of(dev)->segmentation)]);
}

static ssize_t segmentation_store(struct device *dev, struct device_attribute *attr,
				  const char *buf, size_t count)
{
	int choice = sysfs_match_string(segmentation_names, buf);

	if (choice < 0)
		return choice;
	WRITE_ONCE(port_of(dev)->segmentation, choice);
	return count;
}
static DEVICE_ATTR_RW(segmentation);

static struct attribute *settings[] = {
	&dev_attr_segmentation.attr,
	NULL
};

static const struct attribute_group settings_group = {
	.attrs = settings,
};

const struct ib_device_ops rove_sysfs_ops = {
	.device_group = &settings_group,
};
