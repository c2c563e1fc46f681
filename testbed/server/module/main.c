// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * For an emulated guest only. Registers a server of known power with the kernel's real powercap,
 * perf, cpufreq and cpuidle cores. Load it while all CPUs are online. It cannot be unloaded.
 */
#include "known_power.h"

/* Half a server is of no use, and a panic tells the host that the guest is at fault. */
#define must(call) do { int error = call; if (error < 0) panic(#call ": %d", error); } while (0)

static int __init known_power_init(void)
{
	must(start_model());
	must(start_powercap());
	must(start_perf());
	must(start_cpufreq());
	must(start_cpuidle());
	must(start_short_turns());
	return 0;
}
module_init(known_power_init);

MODULE_DESCRIPTION("A server of known power, for an emulated guest");
MODULE_LICENSE("Dual MIT/GPL");
