//! One list of cases, run through the C ABI on every backend and kernel set, as `TARGET/GROUP/CASE`.
//!
//! - `SIMSHEAF_DATA` names the folder of public data. Without it the cases that read it are ignored.
//! - `SIMSHEAF_REQUIRE` lists, with commas, the backends whose absence is a failure.
//! - `SIMSHEAF_SEED` is any text, and gives every random case other data.
//!
//! Cases with `large` in their names run on each backend's default kernel set only. `--skip large` leaves them out.

mod cases;
mod support;

use std::panic;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

use support::target::{self, Presence, Skip, Target};

fn trial(target: Target, run: fn(&Target)) -> Trial {
    Trial::ignorable_test(target.name.clone(), move || match panic::catch_unwind(|| run(&target)) {
        Ok(()) => Ok(Completion::Completed),
        Err(payload) => match payload.downcast::<Skip>() {
            Ok(skip) => Ok(Completion::ignored_with(skip.0)),
            Err(payload) => panic::resume_unwind(payload),
        },
    })
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    // These hold an accelerator each, so that a driver does not rebuild its context between cases.
    let targets = target::discover();
    let mut trials = Vec::new();
    for (target, presence) in &targets {
        if let Presence::Absent(reason) = presence {
            let reason = reason.clone();
            trials.push(Trial::ignorable_test(format!("{}/all", target.name), || Ok(Completion::ignored_with(reason))));
            continue;
        }
        for case in cases::all().filter(|case| !(target.forced && case.name.contains("large"))) {
            let target = Target { name: format!("{}/{}", target.name, case.name), ..target.clone() };
            trials.push(match presence {
                Presence::Broken(reason) => {
                    let reason = reason.clone();
                    Trial::test(target.name, || Err(reason.into()))
                }
                _ => trial(target, case.run),
            });
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
