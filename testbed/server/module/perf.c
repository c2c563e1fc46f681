// SPDX-License-Identifier: MIT OR GPL-2.0
/* A `power` PMU on the same counters, with the names and scale of the kernel's RAPL PMU. */
#include <linux/perf_event.h>

#include "known_power.h"

#define PERF_ENERGY_PKG 2
#define PERF_ENERGY_RAM 3

static struct pmu power_pmu;

static u64 event_units(struct perf_event *event)
{
	return shown_units(topology_physical_package_id(event->cpu),
			   event->attr.config == PERF_ENERGY_PKG ? PACKAGE : DRAM);
}

static int event_init(struct perf_event *event)
{
	if (event->attr.type != power_pmu.type)
		return -ENOENT;
	if (event->cpu < 0 || event->attr.sample_period ||
	    (event->attr.config != PERF_ENERGY_PKG && event->attr.config != PERF_ENERGY_RAM))
		return -EINVAL;
	event->event_caps |= PERF_EV_CAP_READ_ACTIVE_PKG;
	return 0;
}

static void event_read(struct perf_event *event)
{
	u64 now = event_units(event);

	/* One unit is 2^-14 J, and perf counts in 2^-32 J. */
	local64_add((now - local64_xchg(&event->hw.prev_count, now)) << 18, &event->count);
}

static void event_start(struct perf_event *event, int flags) { local64_set(&event->hw.prev_count, event_units(event)); }
static void event_stop(struct perf_event *event, int flags) { event_read(event); }
static int event_add(struct perf_event *event, int flags) { event_start(event, flags); return 0; }

static ssize_t cpumask_show(struct device *device, struct device_attribute *attribute, char *text)
{
	return cpumap_print_to_pagebuf(true, text, &first_cpus);
}
static DEVICE_ATTR_RO(cpumask);

#define ENERGY_EVENT(id, name, code) \
	PMU_EVENT_ATTR_STRING(name, id, code) \
	PMU_EVENT_ATTR_STRING(name.unit, id##_unit, "Joules") \
	PMU_EVENT_ATTR_STRING(name.scale, id##_scale, "2.3283064365386962890625e-10")
ENERGY_EVENT(pkg, energy-pkg, "event=0x02")
ENERGY_EVENT(ram, energy-ram, "event=0x03")
PMU_FORMAT_ATTR(event, "config:0-7");

#define GROUP(folder, ...) \
	&(struct attribute_group){ .name = folder, .attrs = (struct attribute *[]){ __VA_ARGS__, NULL } }
static const struct attribute_group *pmu_groups[] = {
	GROUP(NULL, &dev_attr_cpumask.attr),
	GROUP("format", &format_attr_event.attr),
	GROUP("events", &pkg.attr.attr, &pkg_unit.attr.attr, &pkg_scale.attr.attr,
	      &ram.attr.attr, &ram_unit.attr.attr, &ram_scale.attr.attr),
	NULL,
};

static struct pmu power_pmu = {
	.module = THIS_MODULE,
	.attr_groups = pmu_groups,
	.task_ctx_nr = perf_invalid_context,
	.capabilities = PERF_PMU_CAP_NO_EXCLUDE,
	.event_init = event_init,
	.add = event_add,
	.del = event_stop,
	.start = event_start,
	.stop = event_stop,
	.read = event_read,
};

int start_perf(void)
{
	return perf_pmu_register(&power_pmu, "power", -1);
}
