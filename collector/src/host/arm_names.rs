//! Arm64 vendors and cores, by the implementer and part fields of MIDR_EL1.
//!
//! The numbers are those of Linux's `arch/arm64/include/asm/cputype.h` and util-linux's `lscpu-arm.c`.

pub(super) fn vendor(implementer: u32) -> Option<&'static str> {
    Some(match implementer {
        0x41 => "Arm",
        0x42 => "Broadcom",
        0x43 => "Cavium",
        0x46 => "Fujitsu",
        0x48 => "HiSilicon",
        0x4E => "NVIDIA",
        0x50 => "Applied Micro",
        0x51 => "Qualcomm",
        0x61 => "Apple",
        0x6D => "Microsoft",
        0x70 => "Phytium",
        0xC0 => "Ampere",
        _ => return None,
    })
}

pub(super) fn core(implementer: u32, part: u32) -> Option<&'static str> {
    Some(match (implementer, part) {
        (0x41, _) => return arm_core(part),
        (0x42, 0x516) | (0x43, 0x0AF) => "ThunderX2",
        (0x43, 0x0A1..=0x0A3) => "ThunderX",
        (0x46, 0x001) => "A64FX",
        (0x48, 0xD01) => "Kunpeng 920",
        (0x4E, 0x004) => "Carmel",
        (0x4E, 0x010) => "Olympus",
        (0x50, 0x000) => "X-Gene",
        (0x51, 0x001) => "Oryon",
        (0x51, 0xC00) => "Falkor",
        (0x61, 0x020..=0x025 | 0x028 | 0x029) => "Apple M1",
        (0x61, 0x030..=0x035 | 0x038 | 0x039) => "Apple M2",
        // Cobalt 100 is a Neoverse N2 under Microsoft's implementer code.
        (0x6D, 0xD49) => "Neoverse N2",
        (0xC0, 0xAC3 | 0xAC4) => "AmpereOne",
        _ => return None,
    })
}

fn arm_core(part: u32) -> Option<&'static str> {
    Some(match part {
        0xD03 => "Cortex-A53",
        0xD04 => "Cortex-A35",
        0xD05 => "Cortex-A55",
        0xD07 => "Cortex-A57",
        0xD08 => "Cortex-A72",
        0xD09 => "Cortex-A73",
        0xD0A => "Cortex-A75",
        0xD0B => "Cortex-A76",
        0xD0C => "Neoverse N1",
        0xD0D => "Cortex-A77",
        0xD40 => "Neoverse V1",
        0xD41 => "Cortex-A78",
        0xD42 => "Cortex-A78AE",
        0xD44 => "Cortex-X1",
        0xD46 => "Cortex-A510",
        0xD47 => "Cortex-A710",
        0xD48 => "Cortex-X2",
        0xD49 => "Neoverse N2",
        0xD4A => "Neoverse E1",
        0xD4B => "Cortex-A78C",
        0xD4C => "Cortex-X1C",
        0xD4D => "Cortex-A715",
        0xD4E => "Cortex-X3",
        0xD4F => "Neoverse V2",
        0xD80 => "Cortex-A520",
        0xD81 => "Cortex-A720",
        0xD82 => "Cortex-X4",
        0xD83 => "Neoverse V3AE",
        0xD84 => "Neoverse V3",
        0xD85 => "Cortex-X925",
        0xD87 => "Cortex-A725",
        0xD8E => "Neoverse N3",
        _ => return None,
    })
}

/// What to call one kind of core in a chip that has several.
pub(super) fn core_type(implementer: u32, part: u32) -> String {
    match (implementer, core(implementer, part)) {
        // In the M1 and M2, each efficiency core has the even number below its performance core's.
        (0x61, Some(_)) if part.is_multiple_of(2) => "E-core".to_owned(),
        (0x61, Some(_)) => "P-core".to_owned(),
        (_, Some(name)) => name.to_owned(),
        (_, None) => format!("part {part:#05x}"),
    }
}
