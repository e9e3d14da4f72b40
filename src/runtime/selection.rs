//! Choosing a backend: the one named, or the first that opens.

use super::options::{Options, Power};
use crate::backend::{Backend, DeviceInfo};
use crate::core::error::{Kind, Result, ensure, error};

const VARIABLE: &str = "SIMSHEAF_BACKEND";

/// Opens the chosen device with `open`, and gives an account of the choice, a line for each backend considered.
pub fn select<T>(options: &Options, open: impl Fn(DeviceInfo) -> Result<T>) -> Result<(T, String)> {
    let attempt = |backend: Backend, has_rival: bool| {
        let name = backend.name();
        ensure!(options.allowed.contains(&backend), Unavailable, "options.allowed_backends leaves out {name}");
        let ordinal = options.device.map_or_else(|| backend.preferred_device(options.power == Power::Low), Ok)?;
        let info = backend.describe(ordinal)?;
        let outdone = has_rival && info.software;
        ensure!(!outdone, Unavailable, "{} is a software adapter, which is slower than the cpu backend", info.name);
        let line = format!("{name}: took device {}, {}", info.ordinal, info.name);
        Ok((open(info)?, line))
    };
    if let Some(backend) = options.backend {
        return attempt(backend, false);
    }
    if let Some(backend) = from_environment()? {
        let (opened, line) =
            attempt(backend, false).map_err(|error| error.at(format_args!("{VARIABLE}={}", backend.name())))?;
        return Ok((opened, format!("{line}, as {VARIABLE} asks")));
    }
    let mut lines = Vec::new();
    for backend in Backend::ALL {
        match attempt(backend, options.allowed.contains(&Backend::Cpu)) {
            Ok((opened, line)) => {
                lines.push(line);
                return Ok((opened, lines.join("\n")));
            }
            Err(error) if error.kind == Kind::InvalidArgument => return Err(error),
            Err(error) => lines.push(format!("{}: passed over: {error}", backend.name())),
        }
    }
    Err(error!(Unavailable, "no backend could be opened ({})", lines.join("; ")))
}

fn from_environment() -> Result<Option<Backend>> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    if value.is_empty() || value.eq_ignore_ascii_case("auto") {
        return Ok(None);
    }
    let named = Backend::ALL.into_iter().find(|backend| value.eq_ignore_ascii_case(backend.name()));
    ensure!(named.is_some(), InvalidArgument, "{VARIABLE} is {value:?}; expected cpu, cuda, wgpu or auto");
    Ok(named)
}
