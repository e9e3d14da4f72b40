//! Listing devices, choosing one, and reporting the choice.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use parking_lot::Mutex;
use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, Outcome, call, defaults, field, invalid, refused, set_variable, text};
use crate::support::search_reference::Metric;
use crate::support::target::{BACKENDS, Backend, Target, skip};

cases!("device":
    described, absent_backends_give_reasons, never_another, options_in_effect, bad_options,
    auto_takes_the_first_present, auto_within_a_mask, auto_follows_the_environment, unknown_kernel_set,
    selection_is_cut_to_fit, log_callback,
);

fn count(backend: u32) -> Outcome<u64> {
    let mut count = u64::MAX;
    let outcome = call!(simsheaf_device_count(backend, &mut count));
    assert_eq!(count == 0, outcome.is_err(), "the count is {count} after {outcome:?}");
    outcome.map(|()| count)
}

fn describe(target: &Target, device: u32) -> Outcome<simsheaf_device_info> {
    let mut info = defaults(simsheaf_device_info_init);
    target.with_kernels(|| call!(simsheaf_device_get_info(target.backend.number, device, &mut info))).map(|()| info)
}

fn described(target: &Target) {
    let (taken, listed) = (target.open().device(), describe(target, 0).unwrap());
    assert_eq!((taken.name, taken.uuid, taken.pci_id), (listed.name, listed.uuid, listed.pci_id));
    for info in [taken, listed] {
        assert_eq!(
            (info.backend, info.device, &*field(&info.backend_name)),
            (target.backend.number, 0, target.backend.name)
        );
        assert_eq!(Some(field(&info.kernels)), target.kernels);
        assert!(!field(&info.name).is_empty() && !field(&info.vendor).is_empty());
        assert_eq!(info.compute_units == 0, info.backend == SIMSHEAF_BACKEND_WGPU);
        assert!(info.memory_bytes >= info.max_buffer_bytes && info.max_buffer_bytes >= 1 << 20);
        assert!(info.max_dim >= 140_000 && info.max_rows >= 17_000_000 && info.max_edges >= 20_000_000);
        match info.backend {
            SIMSHEAF_BACKEND_CPU => assert_eq!(info.features, SIMSHEAF_FEATURE_HOST_MEMORY),
            SIMSHEAF_BACKEND_CUDA => {
                assert_eq!(info.features, SIMSHEAF_FEATURE_TENSOR_CORES | SIMSHEAF_FEATURE_CUDA_POINTERS);
                assert!(info.uuid != [0; 16] && field(&info.pci_id).contains(':'));
            }
            _ => assert_eq!(info.features & !SIMSHEAF_FEATURE_SOFTWARE, 0),
        }
    }
}

fn absent_backends_give_reasons(target: &Target) {
    assert_eq!(count(SIMSHEAF_BACKEND_CPU), Ok(1));
    for backend in &BACKENDS {
        if let Err(failure) = count(backend.number) {
            assert!(failure.status == SIMSHEAF_ERROR_UNAVAILABLE && !failure.message.is_empty(), "{failure:?}");
            refused(target.try_open(|options| options.backend = backend.number), failure.status, &[&failure.message]);
        }
    }
    for backend in [SIMSHEAF_BACKEND_AUTO, 3, 999] {
        invalid(count(backend), &["backend", &backend.to_string()]);
    }
}

fn never_another(target: &Target) {
    let (past, unavailable) = (count(target.backend.number).unwrap() as u32, SIMSHEAF_ERROR_UNAVAILABLE);
    refused(describe(target, past), unavailable, &["device", &past.to_string()]);
    refused(target.try_open(|options| options.device = past), unavailable, &["device", &past.to_string()]);
    let others = 7 ^ u64::from(target.backend.number);
    refused(target.try_open(|options| options.allowed_backends = others), unavailable, &["allowed_backends"]);
}

fn in_effect(accelerator: &Accelerator) -> [u64; 5] {
    let mut options = defaults(simsheaf_accelerator_options_init);
    call!(simsheaf_accelerator_get_options(accelerator.raw(), &mut options)).unwrap();
    [options.backend.into(), options.cpu_threads, options.memory_limit, options.pool_bytes, options.max_buffer_bytes]
}

fn options_in_effect(target: &Target) {
    let asked = [3, 64 << 20, 0, 2 << 20];
    let accelerator = target.open_with(|options| {
        [options.cpu_threads, options.memory_limit, options.pool_bytes, options.max_buffer_bytes] = asked
    });
    assert_eq!(in_effect(&accelerator)[1..], asked);
    let accelerator = target.open();
    let ([backend, threads, memory, pool, buffer], device) = (in_effect(&accelerator), accelerator.device());
    assert_eq!(
        [backend, memory, pool, buffer],
        [device.backend.into(), device.memory_bytes, 512 << 20, device.max_buffer_bytes]
    );
    assert!(if device.backend == SIMSHEAF_BACKEND_CPU {
        threads == device.compute_units
    } else {
        (1..=8).contains(&threads)
    });
}

fn bad_options(target: &Target) {
    invalid(target.try_open(|options| options.backend = 3), &["backend", "3"]);
    invalid(target.try_open(|options| options.allowed_backends = 0), &["allowed_backends"]);
    invalid(target.try_open(|options| options.allowed_backends = 0x100), &["allowed_backends"]);
    let another = BACKENDS.iter().find(|backend| backend.number != target.backend.number).unwrap();
    let (allowed, mut read) = (SIMSHEAF_ALL_BACKENDS & !u64::from(another.number), target.options());
    let accelerator = target.open_with(|options| options.allowed_backends = allowed);
    call!(simsheaf_accelerator_get_options(accelerator.raw(), &mut read)).unwrap();
    let known = BACKENDS.iter().map(|backend| u64::from(backend.number)).sum::<u64>();
    assert_eq!(read.allowed_backends, allowed & known);
    invalid(target.try_open(|options| options.cpu_threads = 0), &["cpu_threads", "0"]);
    invalid(target.try_open(|options| options.cpu_threads = 1025), &["cpu_threads", "1025"]);
    invalid(target.try_open(|options| options.max_buffer_bytes = (1 << 20) - 1), &["max_buffer_bytes", "1048575"]);
}

fn auto_takes_the_first_present(target: &Target) {
    target.alone(|| {
        let accelerator = Accelerator::create(null()).unwrap();
        let objection = |backend: &Backend| {
            let mut info = defaults(simsheaf_device_info_init);
            match call!(simsheaf_device_get_info(backend.number, 0, &mut info)) {
                Ok(()) => (info.features & SIMSHEAF_FEATURE_SOFTWARE != 0).then(|| "is a software adapter".to_owned()),
                Err(failure) => Some(failure.message),
            }
        };
        let first = BACKENDS.iter().position(|backend| objection(backend).is_none()).unwrap();
        assert_eq!(in_effect(&accelerator)[0], u64::from(BACKENDS[first].number));
        let selection = accelerator.selection();
        let lines: Vec<_> = selection.lines().collect();
        assert_eq!(lines.len(), first + 1, "{selection}");
        for (line, backend) in lines.iter().zip(&BACKENDS) {
            let reason = objection(backend).unwrap_or_else(|| field(&accelerator.device().name));
            assert!(line.contains(backend.name) && line.contains(&reason), "{selection}");
        }
    });
}

fn auto_within_a_mask(target: &Target) {
    target.alone(|| {
        for backend in &BACKENDS {
            let opened = target.try_open(|options| {
                (options.backend, options.allowed_backends) = (SIMSHEAF_BACKEND_AUTO, backend.number.into());
            });
            match count(backend.number) {
                Ok(_) => assert_eq!(opened.unwrap().device().backend, backend.number),
                Err(failure) => refused(opened, SIMSHEAF_ERROR_UNAVAILABLE, &[&failure.message]),
            }
        }
    });
}

fn auto_follows_the_environment(target: &Target) {
    target.alone(|| {
        for backend in &BACKENDS {
            set_variable("SIMSHEAF_BACKEND", backend.name);
            let opened = Accelerator::create(null());
            match count(backend.number) {
                Ok(_) => assert_eq!(opened.unwrap().device().backend, backend.number),
                Err(failure) => refused(opened, SIMSHEAF_ERROR_UNAVAILABLE, &["SIMSHEAF_BACKEND", &failure.message]),
            }
            assert_eq!(target.open().device().backend, target.backend.number);
        }
        set_variable("SIMSHEAF_BACKEND", "abacus");
        invalid(Accelerator::create(null()), &["SIMSHEAF_BACKEND", "abacus"]);
    });
}

fn unknown_kernel_set(target: &Target) {
    let Some((variable, _)) = target.backend.kernels else { skip("it has one kernel set") };
    let target = Target { kernels: Some("abacus".into()), ..target.clone() };
    target.alone(|| invalid(target.try_open(|_| {}), &[variable, "abacus"]));
}

fn selection_is_cut_to_fit(target: &Target) {
    let accelerator = target.open();
    let (whole, mut space, mut length) = (accelerator.selection(), [1; 8], 0);
    call!(simsheaf_accelerator_get_selection(accelerator.raw(), null_mut(), 0, &mut length)).unwrap();
    assert_eq!(length, whole.len() as u64);
    call!(simsheaf_accelerator_get_selection(accelerator.raw(), space.as_mut_ptr(), 6, &mut length)).unwrap();
    assert_eq!((&*field(&space), &space[6..], length), (&whole[..5], &[1, 1][..], whole.len() as u64));
    invalid(
        call!(simsheaf_accelerator_get_selection(accelerator.raw(), null_mut(), 8, &mut length)),
        &["text", "NULL"],
    );
}

fn log_callback(target: &Target) {
    static LINES: Mutex<Vec<(u32, String, usize)>> = Mutex::new(Vec::new());
    /// It takes the lock of the handle table and of the log, so it would hang if it ran under either.
    extern "C" fn record(level: u32, message: *const c_char, user_data: *mut c_void) {
        LINES.lock().push((level, text(message), user_data.addr()));
        refused(call!(simsheaf_index_destroy(null_mut())), SIMSHEAF_ERROR_INVALID_HANDLE, &[]);
        call!(simsheaf_set_log_callback(SIMSHEAF_LOG_INFO, Some(record), user_data)).unwrap();
    }
    let lines_at = |level, callback| {
        call!(simsheaf_set_log_callback(level, callback, std::ptr::without_provenance_mut(77))).unwrap();
        target.open().check_search(Metric::Dot, 1, &[1.0], &[1.0], 1);
        std::mem::take(&mut *LINES.lock())
    };
    target.alone(|| {
        let choice = (SIMSHEAF_LOG_INFO, target.open().selection(), 77);
        let lines = lines_at(SIMSHEAF_LOG_INFO, Some(record));
        assert!(lines.contains(&choice) && lines.iter().all(|line| line.0 <= SIMSHEAF_LOG_INFO), "{lines:?}");
        assert_eq!(lines_at(SIMSHEAF_LOG_ERROR, Some(record)), []);
        assert_eq!(lines_at(SIMSHEAF_LOG_DEBUG, None), []);
        invalid(call!(simsheaf_set_log_callback(9, Some(record), null_mut())), &["level", "9"]);
    });
}
