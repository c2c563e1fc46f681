//! Which CPU this is, from the ids that the kernel copies out of CPUID or MIDR_EL1.

use super::cpuinfo::Stanza;
use super::{arm_names, x86_names};

pub(super) const UNKNOWN: &str = "unknown";

pub(super) struct Identity {
    pub architecture: Option<&'static str>,
    pub vendor: String,
    pub cpu_model: String,
    pub cpu_id: String,
    pub microarchitecture: Option<&'static str>,
}

impl Identity {
    pub fn of(stanza: &Stanza) -> Self {
        Self::of_x86(stanza)
            .or_else(|| Self::of_arm(stanza))
            .unwrap_or_else(|| Self {
                architecture: None,
                vendor: stanza.text("vendor_id").unwrap_or(UNKNOWN).to_owned(),
                cpu_model: stanza.text("model name").unwrap_or(UNKNOWN).to_owned(),
                cpu_id: UNKNOWN.to_owned(),
                microarchitecture: None,
            })
    }

    fn of_x86(stanza: &Stanza) -> Option<Self> {
        let vendor = stanza.text("vendor_id")?;
        let (family, model) = (stanza.number("cpu family")?, stanza.number("model")?);
        // Some hypervisors give "stepping : unknown".
        let stepping = stanza.number("stepping");
        let mut cpu_id = format!("{vendor}-{family}-{model:X}");
        cpu_id.extend(stepping.map(|stepping| format!("-{stepping:X}")));
        Some(Self {
            architecture: Some("x86_64"),
            vendor: vendor.to_owned(),
            cpu_model: stanza.text("model name").unwrap_or(&cpu_id).to_owned(),
            cpu_id,
            microarchitecture: x86_names::microarchitecture(vendor, family, model, stepping),
        })
    }

    fn of_arm(stanza: &Stanza) -> Option<Self> {
        let implementer = stanza.number("CPU implementer")? & 0xff;
        let part = stanza.number("CPU part")? & 0xfff;
        let nibble = |key| stanza.number(key).unwrap_or(0) & 0xf;
        // cpuinfo omits MIDR's architecture field, which is 0xF on every Arm64 CPU.
        let midr = (implementer << 24)
            | (nibble("CPU variant") << 20)
            | (0xf << 16)
            | (part << 4)
            | nibble("CPU revision");
        let vendor = arm_names::vendor(implementer)
            .map_or_else(|| format!("implementer {implementer:#04x}"), str::to_owned);
        let microarchitecture = arm_names::core(implementer, part);
        // Where Arm64 has a "model name", it is only "ARMv8 Processor rev N".
        let cpu_model = match microarchitecture {
            Some(core) if core.starts_with(&vendor) => core.to_owned(),
            Some(core) => format!("{vendor} {core}"),
            None => format!("{vendor} part {part:#05x}"),
        };
        Some(Self {
            architecture: Some("aarch64"),
            vendor,
            cpu_model,
            cpu_id: format!("{midr:#010x}"),
            microarchitecture,
        })
    }
}
