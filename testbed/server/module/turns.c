// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Single-threaded QEMU runs one CPU until it pauses or halts, or until a timer or an interrupt is due.
 * A fast PIT makes the CPUs take short turns. Its vector lies under Linux's task priority, so the
 * guest never sees the interrupt.
 */
#include <linux/i8253.h>
#include <linux/io.h>
#include <asm/apicdef.h>

#include "known_power.h"

#define TURN_US 200
#define IOAPIC_ADDRESS 0xfec00000
#define IOAPIC_DATA_OFFSET 0x10
#define IOAPIC_PIT_ENTRY 0x14
#define BLOCKED_VECTOR 0x10
#define PIT_SQUARE_WAVE 0x36

int start_short_turns(void)
{
	unsigned int ticks = TURN_US * PIT_TICK_RATE / USEC_PER_SEC;
	void __iomem *ioapic = ioremap(IOAPIC_ADDRESS, PAGE_SIZE);

	if (!ioapic)
		return -ENOMEM;
	writel(IOAPIC_PIT_ENTRY, ioapic);
	writel(BLOCKED_VECTOR | (readl(ioapic + IOAPIC_DATA_OFFSET) & APIC_DEST_LOGICAL),
	       ioapic + IOAPIC_DATA_OFFSET);
	iounmap(ioapic);
	outb(PIT_SQUARE_WAVE, PIT_MODE);
	outb(ticks, PIT_CH0);
	outb(ticks >> 8, PIT_CH0);
	return 0;
}
