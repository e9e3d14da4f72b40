//! The ring with a kernel that is held off the device, which no real one can be made to be on demand.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::*;
use crate::backend::Backend;
use crate::runtime::Options;

const SCAN: ScanTask = ScanTask { values: Ptr(64), count: 9, room: 2, least: 0.0, most: 1.0, epoch: 0 };

/// It never starts, as in a pause. A stop gives notice that it has begun, and lasts until it is let go.
struct Held {
    begun: Sender<()>,
    let_go: Mutex<Receiver<()>>,
}

impl ResidentKernel for Held {
    fn blocks(&self) -> usize {
        1
    }

    fn search_budget(&self) -> usize {
        0
    }

    fn load(&self, _: bool) -> Result<()> {
        Ok(())
    }

    unsafe fn start(&self, _: &Serve, _: bool) -> Result<bool> {
        Ok(false)
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        self.begun.send(()).unwrap();
        self.let_go.lock().recv_timeout(Duration::from_secs(60)).expect("something waited for the stop");
        Ok(())
    }
}

fn held_ring() -> (Ring, Receiver<()>, Sender<()>) {
    let accelerator = Accelerator::open(&Options::for_backend(Backend::Cpu)).unwrap();
    let ((begun, has_begun), (let_go, receiver)) = (channel(), channel());
    let stay = Stay { task_limit: 1, idle_nanos: 0, run_nanos: 0 };
    (Ring::new(&accelerator, Box::new(Held { begun, let_go: receiver.into() }), 2, stay).unwrap(), has_begun, let_go)
}

#[test]
fn nothing_waits_for_a_stop() {
    let (ring, has_begun, let_go) = held_ring();
    thread::scope(|scope| {
        scope.spawn(|| ring.stop().unwrap());
        has_begun.recv().unwrap();
        // SAFETY: no kernel runs it.
        assert_eq!(unsafe { ring.submit(0, SCAN, &[]) }, FIRST);
        ring.resume().unwrap();
        assert_eq!(ring.starts(), 0);
        let_go.send(()).unwrap();
    });
}

#[test]
fn a_withdrawn_task_names_no_memory() {
    let (ring, _has_begun, let_go) = held_ring();
    // SAFETY: no kernel runs them.
    let sequences = [0, 1].map(|slot| unsafe { ring.submit(slot, SCAN, &[]) });
    let_go.send(()).unwrap();
    assert!(ring.withdraw(1, sequences[1]));
    let request = |sequence| Answer { words: ring.entry(sequence).1, tag: tag(sequence) };
    // The lower half of the values' address, and their count.
    let named = |sequence| [4, 6].map(|word| request(sequence).get(word));
    assert_eq!(sequences.map(named), [[Some(64), Some(9)], [Some(0), Some(0)]]);
    assert!(request(sequences[1]).has(HEAD_WORDS));
}
