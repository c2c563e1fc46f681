//! The loops that a study runs on this host. None is ever put in the place of another.

use anyhow::Result;
use spinwatt_loops::{Loop, Spec};

use super::Draft;
use crate::bad_input;
use crate::plan::{LoopChoice, Study};

/// Leaves out, with the reason, a default that the host lacks and a loop that the experiment cannot use.
pub fn resolve(study: &Study, draft: &mut Draft) -> Result<Vec<Loop>> {
    let mut loops: Vec<Loop> = Vec::new();
    for choice in &study.loops {
        let specs = match choice {
            LoopChoice::Default => study.experiment.default_loops(),
            LoopChoice::Named { spec, .. } => vec![spec.clone()],
        };
        for spec in specs {
            let usable = match load(&spec) {
                Ok(found) => study
                    .experiment
                    .accepts(&found)
                    .map(|()| found)
                    .map_err(str::to_owned),
                Err(reason) if *choice == LoopChoice::Default => Err(reason),
                Err(reason) => {
                    return Err(bad_input!(
                        "the loop `{spec}` is unavailable here: {reason}"
                    ));
                }
            };
            match usable {
                Ok(_) if loops.iter().any(|known| *known.spec() == spec) => {}
                Ok(found) => loops.push(found),
                Err(reason) => draft.skip(spec.to_string(), reason),
            }
        }
    }
    Ok(loops)
}

fn load(spec: &Spec) -> Result<Loop, String> {
    // SAFETY: the user named the plugin in order to run its code, under the documented contract.
    unsafe { Loop::with_plugins(spec) }.map_err(|reason| reason.to_string())
}
