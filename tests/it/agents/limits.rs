//! A command that passes a limit is stopped, with that reason.

use loops::sandbox::{Ending, Limit};

use super::rig::Rig;

const MIB: u64 = 1 << 20;

#[tokio::test]
async fn a_flood_of_output() {
    let mut rig = Rig::new();
    rig.spec.machine.limits.output_bytes = MIB;
    for flood in ["yes flood", "yes flood >&2", "cat /dev/zero | tr '\\0' x"] {
        let ending = rig.run(flood).await.ending;
        assert_eq!(ending, Ending::Stopped(Limit::Output(MIB)), "{flood}");
    }
}

#[tokio::test]
async fn too_many_processes_or_threads() {
    let mut rig = Rig::new();
    rig.spec.machine.limits.processes = 30;
    let threads = "import threading, time
for _ in range(50): threading.Thread(target=time.sleep, args=[1000]).start()";
    for script in [
        "for i in {1..500}; do setsid sleep 1000 & done; wait",
        &format!("python3 -c '{threads}'"),
    ] {
        let ending = rig.run(script).await.ending;
        assert_eq!(ending, Ending::Stopped(Limit::Processes(30)), "{script}");
    }
    rig.output("for i in {1..100}; do (true &); done").await;
}

#[tokio::test]
async fn too_much_memory_in_all_processes_together() {
    let mut rig = Rig::new();
    rig.spec.machine.limits.memory_bytes = 100 * MIB;
    let hog = "python3 -c 'import time; held = b\"x\" * (40 << 20); time.sleep(1000)'";
    let finished = rig.run(&format!("{hog} & {hog} & {hog} & wait")).await;
    assert_eq!(
        finished.ending.to_string(),
        "was stopped at the sandbox's memory limit of 100.0 MiB"
    );
}

#[tokio::test]
async fn a_full_disk_wherever_it_is_filled() {
    for script in [
        "cat /dev/zero > big; sleep 1000",
        "for to in . ~ /tmp; do head -c 3M /dev/zero > $to/part; done; sleep 1000",
        "exec 3> gone; rm gone; head -c 9M /dev/zero >&3; sleep 1000",
    ] {
        let mut rig = Rig::new();
        rig.spec.machine.limits.disk_bytes = 8 * MIB;
        let ending = rig.run(script).await.ending;
        assert_eq!(ending, Ending::Stopped(Limit::Disk(8 * MIB)), "{script}");
    }
}
