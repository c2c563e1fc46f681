//! The names that buyers know, by CPUID family, model and stepping.
//!
//! The numbers are those of Linux's `arch/x86/include/asm/intel-family.h` and `arch/x86/kernel/cpu/amd.c`.

pub(super) fn microarchitecture(
    vendor: &str,
    family: u32,
    model: u32,
    stepping: Option<u32>,
) -> Option<&'static str> {
    match (vendor, family) {
        ("GenuineIntel", 6) => intel_family_6(model, stepping),
        ("GenuineIntel", 18) if matches!(model, 1 | 3) => Some("Nova Lake"),
        ("GenuineIntel", 19) if model == 1 => Some("Diamond Rapids"),
        ("AuthenticAMD", _) => amd(family, model),
        ("HygonGenuine", 0x18) => Some("Dhyana"),
        _ => None,
    }
}

fn intel_family_6(model: u32, stepping: Option<u32>) -> Option<&'static str> {
    Some(match (model, stepping) {
        (0x1A | 0x1E | 0x1F | 0x2E, _) => "Nehalem",
        (0x25 | 0x2C | 0x2F, _) => "Westmere",
        (0x2A | 0x2D, _) => "Sandy Bridge",
        (0x3A | 0x3E, _) => "Ivy Bridge",
        (0x3C | 0x3F | 0x45 | 0x46, _) => "Haswell",
        (0x3D | 0x47 | 0x4F | 0x56, _) => "Broadwell",
        (0x4E | 0x5E, _) | (0x55, Some(0..=4)) => "Skylake",
        (0x55, Some(5..=7)) => "Cascade Lake",
        (0x55, Some(10 | 11)) => "Cooper Lake",
        (0x8E | 0x9E, Some(0..=9)) => "Kaby Lake",
        // Steppings 10 and 12 were each sold under several names, all with one core design.
        (0x8E, Some(10)) | (0x9E, Some(10..)) => "Coffee Lake",
        (0x8E, Some(11)) => "Whiskey Lake",
        (0x8E, Some(12..)) | (0xA5 | 0xA6, _) => "Comet Lake",
        (0x66, _) => "Cannon Lake",
        (0x6A | 0x6C | 0x7D | 0x7E | 0x9D, _) => "Ice Lake",
        (0xA7, _) => "Rocket Lake",
        (0x8C | 0x8D, _) => "Tiger Lake",
        (0x8F, _) => "Sapphire Rapids",
        (0xCF, _) => "Emerald Rapids",
        (0xAD | 0xAE, _) => "Granite Rapids",
        (0xD7, _) => "Bartlett Lake",
        (0x8A, _) => "Lakefield",
        (0x97 | 0x9A, _) => "Alder Lake",
        (0xB7 | 0xBA | 0xBF, _) => "Raptor Lake",
        (0xAA | 0xAC, _) => "Meteor Lake",
        (0xB5 | 0xC5 | 0xC6, _) => "Arrow Lake",
        (0xBD, _) => "Lunar Lake",
        (0xCC | 0xE5, _) => "Panther Lake",
        (0xD5, _) => "Wildcat Lake",
        (0x37 | 0x4A | 0x4D | 0x5A, _) => "Silvermont",
        (0x4C | 0x75, _) => "Airmont",
        (0x5C | 0x5F, _) => "Goldmont",
        (0x7A, _) => "Goldmont Plus",
        (0x86 | 0x96 | 0x9C, _) => "Tremont",
        (0xBE, _) => "Alder Lake-N",
        (0xAF, _) => "Sierra Forest",
        (0xB6, _) => "Grand Ridge",
        (0xDD, _) => "Clearwater Forest",
        (0x57, _) => "Knights Landing",
        (0x85, _) => "Knights Mill",
        _ => return None,
    })
}

fn amd(family: u32, model: u32) -> Option<&'static str> {
    Some(match (family, model) {
        (0x17, 0x08 | 0x18) => "Zen+",
        (0x17, 0x00..=0x2F | 0x50..=0x5F) => "Zen 1",
        (0x17, 0x30..=0x4F | 0x60..=0x7F | 0x90..=0x91 | 0xA0..=0xAF) => "Zen 2",
        (0x19, 0x00..=0x0F | 0x20..=0x5F) => "Zen 3",
        (0x19, 0x10..=0x1F | 0x60..=0xAF) => "Zen 4",
        (0x1A, 0x00..=0x2F | 0x40..=0x4F | 0x60..=0x7F | 0xD0..=0xD7) => "Zen 5",
        (0x1A, 0x50..=0x5F | 0x80..=0xAF | 0xC0..=0xCF | 0xD8..=0xEF) => "Zen 6",
        _ => return None,
    })
}

/// Whether some parts of this generation mix P-cores and E-cores.
pub(super) fn may_be_intel_hybrid(microarchitecture: &str) -> bool {
    matches!(
        microarchitecture,
        "Lakefield"
            | "Alder Lake"
            | "Raptor Lake"
            | "Meteor Lake"
            | "Arrow Lake"
            | "Lunar Lake"
            | "Panther Lake"
    )
}

/// Phoenix 2, Strix Point and Krackan Point mix full and dense ("c") cores.
pub(super) fn has_dense_amd_cores(family: u32, model: u32) -> bool {
    matches!(
        (family, model),
        (0x19, 0x78..=0x7F) | (0x1A, 0x20..=0x2F | 0x60..=0x6F)
    )
}
