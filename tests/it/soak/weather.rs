//! What goes wrong at GitHub during a fault run.

use std::time::Duration;

use chrono::TimeDelta;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::support::github::{Fault, Switches, Webhooks};
use crate::support::scene::Scene;

/// From now on about one call in 20 fails, and one write in 8.
pub fn unsettle(scene: &Scene) {
    let github = &scene.github;
    let lost_answers = [
        Fault::Status(502),
        Fault::Disconnect,
        Fault::CutOff,
        Fault::Hang(Duration::from_millis(300)),
    ];
    for fault in lost_answers {
        github
            .on("{POST,PATCH,PUT} *")
            .one_in(50)
            .after_effect()
            .fail(fault.clone());
        github.on("*").one_in(100).fail(fault);
    }
    for status in [403, 429] {
        let limit = |retry_after| Fault::SecondaryLimit {
            status,
            retry_after,
        };
        for fault in [
            limit(Some(1)),
            limit(None),
            Fault::PrimaryLimit { status, seconds: 2 },
        ] {
            github.on("* /repos/*").one_in(1500).fail(fault);
        }
    }
}

/// Picks how GitHub behaves until the next change.
pub fn change(scene: &Scene, chance: &mut StdRng) {
    let github = &scene.github;
    github.release_webhooks_reversed();
    github.set(|it| *it = Switches::default());
    github.skew_clock(TimeDelta::zero());
    let webhooks = |how| github.set(|it| it.webhooks = how);
    match chance.random_range(0..20) {
        0 | 1 => webhooks(Webhooks::Dropped),
        2 | 3 => webhooks(Webhooks::Twice),
        4 | 5 => webhooks(Webhooks::Held),
        6 => webhooks(Webhooks::BadlySigned),
        7 => webhooks(Webhooks::FormEncoded),
        8 => github.set(|it| it.page_size = 7),
        9 => github.set(|it| it.unknown_fields = true),
        10 => github.set(|it| it.token_refusals = 1),
        11 => github.set(|it| it.rate_limit = None),
        12 => github.set(|it| it.list_lag = TimeDelta::seconds(2)),
        13 => github.set(|it| it.delay = Duration::from_millis(20)),
        14 => github.expire_tokens(),
        15 => github.skew_clock(TimeDelta::seconds(chance.random_range(-90..90))),
        16 => scene
            .repo
            .rename(&format!("Widgets-{}", chance.random::<u16>())),
        _ => {}
    }
}

pub fn clear(scene: &Scene) {
    let github = &scene.github;
    github.heal();
    github.release_webhooks();
    github.set(|it| *it = Switches::default());
    github.skew_clock(TimeDelta::zero());
}
