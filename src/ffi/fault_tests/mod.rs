//! Fails every step of every kind of call in turn, through the C ABI. The suite cannot, as the library has no switch
//! for it.
//!
//! A call that meets a fault either gives the right answer or reports that fault. Then its objects are as they were,
//! and the same call succeeds. In the end every block and queue has been given back.

mod calls;
mod scene;
mod warm_up;
mod wgpu_loss;

use std::io::Write;

use self::calls::{CALLS, Call, Spoils};
use self::scene::{Scene, Setting};
use super::*;
use crate::backend::faults::{Fault, Faults, INJECTED};
use crate::backend::{Backend, with_adapter};
use crate::support::abi::{Failure, Outcome};

const FAULTS: [Fault; 5] = [Fault::Once, Fault::Late, Fault::Lasting, Fault::Lost, Fault::Panic];

/// Runs `test` if there is a CUDA device, or says that there is none.
fn with_cuda(name: &str, test: impl FnOnce()) {
    if Backend::Cuda.or_skip(name, Backend::Cuda.device_count()).is_some() {
        test();
    }
}

/// What a call does when nothing fails.
struct Expected {
    before: Vec<u8>,
    answer: Vec<u8>,
    after: Vec<u8>,
}

fn is_injected(failure: &Failure, fault: Fault) -> bool {
    let statuses: &[_] = match fault {
        Fault::Lost => &[SIMSHEAF_ERROR_DEVICE_LOST],
        Fault::Panic => &[SIMSHEAF_ERROR_INTERNAL],
        _ => &[SIMSHEAF_ERROR_DEVICE, SIMSHEAF_ERROR_OUT_OF_MEMORY],
    };
    statuses.contains(&failure.status) && failure.message.contains(INJECTED)
}

fn says_the_graph_is_lost(failure: &Failure) -> bool {
    failure.message.starts_with("the graph is lost")
}

/// Judges the call's `outcome`, and what it has left behind.
fn judge(
    scene: &mut Scene,
    call: &Call,
    fault: Fault,
    outcome: Outcome<Vec<u8>>,
    expected: &Expected,
) -> Result<(), String> {
    let require = |holds: bool, complaint: &str| {
        if holds { Ok(()) } else { Err(format!("{complaint}: {:?}", outcome.as_ref().err())) }
    };
    match &outcome {
        Ok(answer) => require(*answer == expected.answer, "the answer is wrong")?,
        Err(failure) => require(is_injected(failure, fault), "the fault is not what is reported")?,
    }
    let state = scene.state();
    if fault == Fault::Lost {
        return require(state.is_err_and(|failure| is_injected(&failure, fault)), "the loss does not last");
    }
    if call.spoils == Spoils::Graph && outcome.is_err() && state.as_ref().is_err_and(says_the_graph_is_lost) {
        return require(scene.run(call).as_ref().is_err_and(says_the_graph_is_lost), "a lost graph can be changed");
    }
    let state = state.map_err(|failure| format!("an object is broken: {failure:?}"))?;
    if outcome.is_ok() {
        return require(state == expected.after, "it succeeded, but an object is wrong");
    }
    require(state == expected.before || call.spoils == Spoils::Buffer, "it failed, but an object changed")?;
    require(scene.run(call).as_ref() == Ok(&expected.answer), "the second try is wrong")?;
    require(scene.state().as_ref() == Ok(&expected.after), "an object is wrong after the second try")
}

/// Tries the fault after `steps` steps, and says whether the call had that many.
fn strike(setting: Setting, call: &Call, (fault, steps): (Fault, usize), expected: &Expected) -> Result<bool, String> {
    let faults = Faults::new(setting.discrete);
    let mut scene = faults.attach(|| Scene::new(setting, call));
    faults.arm(fault, steps);
    let outcome = scene.run(call);
    let struck = faults.mend();
    if struck {
        judge(&mut scene, call, fault, outcome, expected)?;
    }
    drop(scene);
    match faults.outstanding() {
        [0, 0, 0] => Ok(struck),
        left => Err(format!("these blocks, queues and devices are left: {left:?}")),
    }
}

/// A scene takes long to make on a GPU, so there only a plain failure, once or lasting, is tried at every step.
fn stride_on_a_gpu(fault: Fault) -> usize {
    if matches!(fault, Fault::Once | Fault::Lasting) { 1 } else { FAULTS.len() }
}

/// Each kind of fault is tried at one step in its `stride`.
fn sweep(name: &str, backend: u32, discrete: bool, stride: impl Fn(Fault) -> usize) {
    let (mut struck, mut complaints) = (0, Vec::new());
    // It keeps the driver's context and kernels from one scene to the next.
    let _open = Setting { backend, discrete, queued: false }.open();
    for (call, queued) in CALLS.iter().flat_map(|call| [(call, false), (call, true)]) {
        if queued && !call.queues {
            continue;
        }
        let setting = Setting { backend, discrete, queued };
        let mut scene = Faults::new(discrete).attach(|| Scene::new(setting, call));
        let (before, answer) = (scene.state().unwrap(), scene.run(call).expect(call.name));
        let expected = Expected { before, answer, after: scene.state().unwrap() };
        for (first, fault) in FAULTS.into_iter().enumerate() {
            for steps in (first % stride(fault)..).step_by(stride(fault)) {
                let case = format!("{}, queued {queued}, {fault:?} after {steps}", call.name);
                // It names the case if that crashes or hangs, when run with `--nocapture`.
                println!("{case}");
                match strike(setting, call, (fault, steps), &expected) {
                    Ok(false) => break,
                    Ok(true) => struck += 1,
                    Err(complaint) => {
                        complaints.push(format!("{case}: {complaint}"));
                        break;
                    }
                }
            }
        }
    }
    assert!(complaints.is_empty() && struck > CALLS.len(), "of {struck} faults:\n{}", complaints.join("\n"));
    // Written directly, as the harness hides what a passing test prints.
    writeln!(std::io::stderr(), "{struck} faults in {} kinds of call on {name}", CALLS.len()).unwrap();
}

#[test]
fn on_the_cpu() {
    sweep("cpu", SIMSHEAF_BACKEND_CPU, false, |_| 1);
}

#[test]
fn on_the_cpu_through_staging() {
    sweep("cpu, through staging", SIMSHEAF_BACKEND_CPU, true, |_| 1);
}

#[test]
fn on_cuda() {
    with_cuda("injected faults", || sweep("cuda", SIMSHEAF_BACKEND_CUDA, false, stride_on_a_gpu));
}

#[test]
fn on_wgpu() {
    with_adapter("injected faults", |info| {
        let stride = |fault| if info.software { 4 * FAULTS.len() + 1 } else { stride_on_a_gpu(fault) };
        sweep("wgpu", SIMSHEAF_BACKEND_WGPU, false, stride);
    });
}
