//! A checked loop, with every default filled in.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{Money, Outputs};
use crate::trigger::{EventName, Filter};

/// Its JSON is what `loops check --json` prints, and what a run stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Loop {
    pub name: String,
    pub description: Option<String>,
    pub enabled: bool,

    pub schedule: Vec<String>,
    pub timezone: Tz,
    pub starts: Option<NaiveDate>,
    pub expires: Option<NaiveDate>,
    pub max_runs: Option<u32>,
    pub on: Vec<EventName>,
    #[serde(rename = "if")]
    pub filter: Option<Filter>,
    pub outsiders: bool,
    pub trust: Vec<String>,
    pub overlap: Overlap,
    pub precheck: Option<String>,

    pub prompt: Option<String>,
    pub run: Option<String>,
    /// `None` leaves the choice to the operator, as for `model` and `effort`.
    pub agent: Option<AgentKind>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub constraints: Vec<String>,
    pub context: Vec<String>,
    pub memory: bool,
    pub setup: Vec<String>,
    pub services: BTreeMap<String, BackgroundService>,
    pub cache: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    pub verify: Vec<String>,
    pub requirements: Requirements,
    pub repairs: u32,

    pub permissions: Permissions,
    pub budget: Budget,
    #[serde(with = "duration_in_words")]
    pub timeout: Duration,
    pub report: Visibility,
    pub network: Selection,
    pub mcp: Selection,
    pub outputs: Outputs,
    pub owner: Option<String>,
    pub managed_by: ManagedBy,
    pub runs_on: Option<String>,
    pub repos: Option<Repos>,
}

impl Default for Loop {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: None,
            enabled: true,
            schedule: Vec::new(),
            timezone: Tz::UTC,
            starts: None,
            expires: None,
            max_runs: None,
            on: Vec::new(),
            filter: None,
            outsiders: false,
            trust: Vec::new(),
            overlap: Overlap::Skip,
            precheck: None,
            prompt: None,
            run: None,
            agent: None,
            model: None,
            effort: None,
            constraints: Vec::new(),
            context: Vec::new(),
            memory: true,
            setup: Vec::new(),
            services: BTreeMap::new(),
            cache: Vec::new(),
            env: BTreeMap::new(),
            secrets: Vec::new(),
            verify: Vec::new(),
            requirements: Requirements::Written(Vec::new()),
            repairs: 2,
            permissions: Permissions::Auto,
            budget: Budget::default(),
            timeout: Duration::from_secs(30 * 60),
            report: Visibility::Private,
            network: Selection::None,
            mcp: Selection::All,
            outputs: Outputs::usual(),
            owner: None,
            managed_by: ManagedBy::Writers,
            runs_on: None,
            repos: None,
        }
    }
}

impl Loop {
    /// Whether a run can spend money.
    pub fn uses_model(&self) -> bool {
        self.prompt.is_some() || self.requirements != Requirements::Written(Vec::new())
    }
}

/// Declares an enum of fixed words, which are read in any letter case.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($variant:ident),+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Display, EnumString, VariantNames, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($variant),+ }
    };
}
pub(super) use words;

words!(Overlap { Skip, Allow });
words!(AgentKind {
    Builtin,
    ClaudeCode,
    Codex
});
words!(Effort { Low, Medium, High });
words!(Permissions {
    Plan,
    Ask,
    Auto,
    Full
});
words!(Visibility { Private, Public });
words!(ManagedBy {
    Writers,
    Admins,
    Owner
});
words!(Period { Day, Week, Month });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackgroundService {
    pub run: String,
    /// A command that succeeds once the service answers.
    pub ready: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Requirements {
    Auto,
    #[serde(untagged)]
    Written(Vec<String>),
}

/// The hosts of `network`, or the servers of `mcp`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    None,
    All,
    #[serde(untagged)]
    Only(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repos {
    Each(Vec<String>),
    Across(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub run: Money,
    pub day: Option<Money>,
    pub week: Option<Money>,
    pub month: Option<Money>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            run: Money::dollars(5),
            day: None,
            week: None,
            month: None,
        }
    }
}

impl Budget {
    /// The periods that have a limit, shortest first.
    pub fn periods(&self) -> impl Iterator<Item = (Period, Money)> {
        [
            (Period::Day, self.day),
            (Period::Week, self.week),
            (Period::Month, self.month),
        ]
        .into_iter()
        .filter_map(|(period, limit)| Some((period, limit?)))
    }
}

mod duration_in_words {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        humantime::parse_duration(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
