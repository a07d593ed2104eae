//! One server, killed again and again while GitHub, the provider and the disk fail.

use rand::RngExt;

use super::{Soak, sabotage, sized, weather};

#[tokio::test]
async fn the_promises_hold_wherever_the_server_is_killed() {
    let kills = sized("SOAK_KILLS", 12);
    let mut soak = Soak::new(if kills > 100 { 3 } else { 1 }).await;
    let mut server = soak.scene.spawn().await;
    soak.install().await;
    weather::unsettle(&soak.scene);

    for kill in 1..=kills {
        weather::change(&soak.scene, &mut soak.chance);
        // A short run needs more deeds a life to have some of each kind.
        for _ in 0..(24 / kills).max(1) {
            soak.people.act(&soak.scene, &mut soak.chance);
        }
        if kill % 10 == 5 {
            soak.until_a_random_moment(20).await;
            soak.machine.fill_disk(true);
            soak.until_a_random_moment(10).await;
            soak.machine.fill_disk(false);
        }
        if kill % 25 == 0 {
            soak.people.resume_paused_loops(&soak.scene).await;
        }
        soak.until_a_random_moment(80).await;
        assert!(server.is_running(), "the server ended by itself");
        server.kill();
        soak.machine.let_pass(soak.chance.random_range(0..60));
        server.restart().await;
    }

    soak.calm_down().await;
    println!("{kills} kills");
    let evidence = soak.judge().await;
    assert!(!server.log().contains("panicked"), "{}", server.log());
    sabotage::assert_noticed(&evidence);
}
