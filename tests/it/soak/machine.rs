//! The clock and the disk of the servers' machine; `machine.c` is the other half.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;

use chrono::TimeDelta;
use loops::clock::Clock;

use crate::support::scene::Scene;

pub struct Machine {
    file: File,
    clock: Clock,
    seconds_ahead: i64,
}

impl Machine {
    /// Of the processes that the scene starts from now on.
    pub fn under(scene: &mut Scene) -> Self {
        let (library, state) = (
            scene.folder().join("machine.so"),
            scene.folder().join("machine"),
        );
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/soak/machine.c");
        let mut compile = Command::new("cc");
        compile
            .args(["-shared", "-fPIC", source, "-ldl", "-o"])
            .arg(&library);
        assert!(compile.status().unwrap().success());
        let file = File::create(&state).unwrap();
        file.set_len(16).unwrap();
        scene.variables.extend([
            ("LD_PRELOAD", library.into()),
            ("SOAK_MACHINE", state.into()),
        ]);
        Self {
            file,
            clock: scene.clock.clone(),
            seconds_ahead: 0,
        }
    }

    /// For the servers and for GitHub alike.
    pub fn let_pass(&mut self, seconds: i64) {
        self.seconds_ahead += seconds;
        self.clock.advance(TimeDelta::seconds(seconds));
        self.file
            .write_all_at(&self.seconds_ahead.to_ne_bytes(), 0)
            .unwrap();
    }

    pub fn fill_disk(&self, full: bool) {
        self.file
            .write_all_at(&i64::from(full).to_ne_bytes(), 8)
            .unwrap();
    }
}
