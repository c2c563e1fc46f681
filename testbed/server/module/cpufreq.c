// SPDX-License-Identifier: MIT OR GPL-2.0
/* Two frequencies and one policy for each CPU, under the kernel's own governors. */
#include <linux/cpufreq.h>

#include "known_power.h"

#define LOW_KHZ 1000000
#define HIGH_KHZ 2000000

static struct cpufreq_frequency_table frequencies[] = {
	{ .frequency = LOW_KHZ }, { .frequency = HIGH_KHZ }, { .frequency = CPUFREQ_TABLE_END },
};

static int policy_init(struct cpufreq_policy *policy)
{
	policy->freq_table = frequencies;
	policy->cpuinfo.transition_latency = 10000;
	return 0;
}

static int set_frequency(struct cpufreq_policy *policy, unsigned int index)
{
	set_slow(policy->cpu, frequencies[index].frequency == LOW_KHZ);
	return 0;
}

static unsigned int get_frequency(unsigned int cpu)
{
	return is_slow(cpu) ? LOW_KHZ : HIGH_KHZ;
}

static struct cpufreq_driver frequency_driver = {
	.name = "known_power",
	.flags = CPUFREQ_CONST_LOOPS,
	.init = policy_init,
	.verify = cpufreq_generic_frequency_table_verify,
	.target_index = set_frequency,
	.get = get_frequency,
	.attr = cpufreq_generic_attr,
};

int start_cpufreq(void)
{
	return cpufreq_register_driver(&frequency_driver);
}
