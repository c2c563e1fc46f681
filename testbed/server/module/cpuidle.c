// SPDX-License-Identifier: MIT OR GPL-2.0
/* The idle states POLL, C1 and C6. */
#include <linux/cpuidle.h>

#include "known_power.h"

static int enter_halt(struct cpuidle_device *device, struct cpuidle_driver *driver, int index)
{
	set_awake(device->cpu, false);
	raw_safe_halt();
	raw_local_irq_disable();
	set_awake(device->cpu, true);
	return index;
}

static struct cpuidle_driver idle_driver = {
	.name = "known_power",
	.owner = THIS_MODULE,
	.states = {
		[1] = { .name = "C1", .exit_latency = 2, .target_residency = 2, .enter = enter_halt },
		[2] = { .name = "C6", .exit_latency = 133, .target_residency = 600, .enter = enter_halt },
	},
	.state_count = 3,
};

int start_cpuidle(void)
{
	cpuidle_poll_state_init(&idle_driver);
	return cpuidle_register(&idle_driver, NULL);
}
