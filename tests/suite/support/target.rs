//! What a case runs on: one backend with one set of kernels.

use std::env;
use std::process::Command;

use parking_lot::Mutex;
use simsheaf::ffi::*;

use super::abi::{Accelerator, Outcome, defaults, field, set_variable};
use super::random::Random;

pub struct Backend {
    pub name: &'static str,
    pub number: u32,
    /// The variable that forces a kernel set, and the sets.
    pub kernels: Option<(&'static str, &'static [&'static str])>,
}

/// In the order that AUTO tries them.
pub static BACKENDS: [Backend; 3] = [
    Backend {
        name: "cuda",
        number: SIMSHEAF_BACKEND_CUDA,
        kernels: Some(("SIMSHEAF_CUDA_KERNELS", &["sm75", "sm80", "sm90a"])),
    },
    Backend { name: "wgpu", number: SIMSHEAF_BACKEND_WGPU, kernels: Some(("SIMSHEAF_WGPU_KERNELS", &["plain"])) },
    Backend {
        name: "cpu",
        number: SIMSHEAF_BACKEND_CPU,
        kernels: Some(("SIMSHEAF_CPU_KERNELS", &["portable", "avx2", "avx512vnni"])),
    },
];

/// Set in a child process to the name of the one trial that it runs.
const ALONE: &str = "SIMSHEAF_SUITE_ALONE";

#[derive(Clone)]
pub struct Target {
    /// The trial's name.
    pub name: String,
    pub backend: &'static Backend,
    /// `None` until the default set is known.
    pub kernels: Option<String>,
    pub forced: bool,
}

pub enum Presence {
    Present { _held: Accelerator, software: bool },
    Absent(String),
    Broken(String),
}

/// Unwinds out of a case that cannot run here.
pub struct Skip(pub &'static str);

pub fn skip(reason: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(Skip(reason)))
}

/// How many times longer than usual the cases that search for faults are to run.
pub fn effort() -> usize {
    env::var("SIMSHEAF_EFFORT").map_or(1, |text| text.parse().expect("SIMSHEAF_EFFORT is a whole number"))
}

/// Each backend under its own name with its default kernel set, and then with each of the others.
pub fn discover() -> Vec<(Target, Presence)> {
    let required = env::var("SIMSHEAF_REQUIRE").unwrap_or_default();
    let required: Vec<_> = required.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    for name in &required {
        assert!(
            BACKENDS.iter().any(|backend| backend.name == *name),
            "SIMSHEAF_REQUIRE names {name:?}: no such backend"
        );
    }
    let alone = env::var(ALONE).ok();
    let mut targets = Vec::new();
    for backend in BACKENDS.iter().rev() {
        let sets = backend.kernels.map_or(&[][..], |kernels| kernels.1);
        let mut default = None;
        for set in [None].into_iter().chain(sets.iter().map(Some)) {
            let name = set.map_or(backend.name.to_owned(), |set| format!("{}-{set}", backend.name));
            let is_repeat = set.is_some_and(|&set| default.as_deref() == Some(set));
            if is_repeat || alone.as_ref().is_some_and(|trial| !trial.starts_with(&format!("{name}/"))) {
                continue;
            }
            let mut target = Target { name, backend, kernels: set.map(|set| set.to_string()), forced: set.is_some() };
            let optional = target.forced || !required.contains(&backend.name);
            let presence = match target.try_open(|_| {}) {
                Ok(accelerator) => {
                    if !target.forced {
                        default = Some(field(&accelerator.device().kernels));
                        target.kernels.clone_from(&default);
                    }
                    let software = accelerator.device().features & SIMSHEAF_FEATURE_SOFTWARE != 0;
                    Presence::Present { _held: accelerator, software }
                }
                Err(failure) if optional && failure.status == SIMSHEAF_ERROR_UNAVAILABLE => {
                    Presence::Absent(failure.message)
                }
                Err(failure) => Presence::Broken(format!("{} must open: {}", target.name, failure.message)),
            };
            targets.push((target, presence));
        }
    }
    targets
}

impl Target {
    /// Runs `body` while the environment names this target's kernel set, and no other case may change it.
    pub fn with_kernels<T>(&self, body: impl FnOnce() -> T) -> T {
        static ENVIRONMENT: Mutex<()> = Mutex::new(());
        let _held = ENVIRONMENT.lock();
        let (Some((variable, _)), Some(kernels)) = (self.backend.kernels, &self.kernels) else { return body() };
        let before = env::var(variable).unwrap_or_default();
        set_variable(variable, kernels);
        let result = body();
        // Other backends use the CPU's kernels too.
        set_variable(variable, &before);
        result
    }

    pub fn options(&self) -> simsheaf_accelerator_options {
        simsheaf_accelerator_options { backend: self.backend.number, ..defaults(simsheaf_accelerator_options_init) }
    }

    pub fn try_open(&self, change: impl FnOnce(&mut simsheaf_accelerator_options)) -> Outcome<Accelerator> {
        let mut options = self.options();
        change(&mut options);
        self.with_kernels(|| Accelerator::create(&options))
    }

    pub fn open_with(&self, change: impl FnOnce(&mut simsheaf_accelerator_options)) -> Accelerator {
        self.try_open(change).unwrap()
    }

    pub fn open(&self) -> Accelerator {
        self.open_with(|_| {})
    }

    /// For the cases that would take minutes on an imitated GPU.
    pub fn open_fast(&self) -> Accelerator {
        let accelerator = self.open();
        if accelerator.device().features & SIMSHEAF_FEATURE_SOFTWARE != 0 {
            skip("it is too slow on a software adapter");
        }
        accelerator
    }

    /// A size that an imitated GPU can finish, or the usual one.
    pub fn by_speed(&self, software: usize, usual: usize) -> usize {
        if self.open().device().features & SIMSHEAF_FEATURE_SOFTWARE == 0 { usual } else { software }
    }

    /// Numbers that depend on the trial's name and `SIMSHEAF_SEED` alone.
    pub fn random(&self) -> Random {
        let text = self.name.clone() + &env::var("SIMSHEAF_SEED").unwrap_or_default();
        text.bytes().fold(Random(0), |mut random, byte| Random(random.bits() ^ u64::from(byte)))
    }

    /// With the kernels that the backend would choose.
    fn open_other(&self, backend: &'static Backend) -> Outcome<Accelerator> {
        Self { backend, kernels: None, ..self.clone() }.try_open(|_| {})
    }

    pub fn open_cpu(&self) -> Accelerator {
        self.open_other(&BACKENDS[2]).unwrap()
    }

    /// An accelerator of each backend that is present.
    pub fn every_backend(&self) -> Vec<Accelerator> {
        let open = |backend| self.open_other(backend);
        let present = |opened: &Outcome<_>| !opened.as_ref().is_err_and(|why| why.status == SIMSHEAF_ERROR_UNAVAILABLE);
        BACKENDS.iter().map(open).filter(present).map(Result::unwrap).collect()
    }

    /// The command that runs this trial and no other.
    pub fn child(&self) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &self.name, "--color=never"]).env(ALONE, &self.name).env_remove("SIMSHEAF_BACKEND");
        for (variable, _) in BACKENDS.iter().filter_map(|backend| backend.kernels) {
            command.env_remove(variable);
        }
        command
    }

    /// Runs `body` in a process of its own, for cases that change what the whole process shares.
    pub fn alone(&self, body: impl FnOnce()) {
        if env::var_os(ALONE).is_some() {
            return body();
        }
        // glibc counts the blocks in each thread's cache as in use, so their slow filling would look like a leak.
        let output = self.child().env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && printed.contains(" 1 passed"), "{}\n{printed}", output.status);
    }
}
