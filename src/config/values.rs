//! Checks of single values, for `.loops.yml` and for the operator's settings.

use std::ops::RangeInclusive;
use std::time::Duration;

use globset::Glob;
use url::Host;

use super::{Money, PathGlobs};
use crate::wording::{Mistake, quoted};

pub const NAME_PATTERN: &str = "^[A-Za-z0-9_-]{1,50}$";
pub const VARIABLE_PATTERN: &str = "^[A-Za-z_][A-Za-z0-9_]*$";
/// The words for true, then as many for false.
pub const FLAGS: [&str; 6] = ["true", "yes", "on", "false", "no", "off"];

fn refuse(text: &str, kind: &str, help: impl Into<String>) -> Mistake {
    Mistake::new(format!("{} is not {kind}", quoted(text)), help)
}

fn require(fits: bool, text: &str, kind: &str, help: &str) -> Result<String, Mistake> {
    if fits {
        Ok(text.to_owned())
    } else {
        Err(refuse(text, kind, help))
    }
}

fn made_of(text: &str, marks: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}

pub fn flag(text: &str) -> Result<bool, Mistake> {
    let index = FLAGS
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text.trim()));
    index
        .map(|index| index < FLAGS.len() / 2)
        .ok_or_else(|| refuse(text, "true or false", "write `true` or `false`"))
}

pub fn count(text: &str, range: &RangeInclusive<u32>) -> Result<u32, Mistake> {
    let count = text
        .trim()
        .trim_end_matches(".0")
        .parse()
        .ok()
        .filter(|count| range.contains(count));
    count.ok_or_else(|| {
        refuse(
            text,
            "a number that fits here",
            format!(
                "use a whole number from {} to {}",
                range.start(),
                range.end()
            ),
        )
    })
}

/// `2`, `0.5` or `$2.50`.
pub fn dollars(text: &str) -> Result<Money, Mistake> {
    let amount = text
        .trim_matches('$')
        .trim()
        .parse()
        .ok()
        .and_then(Money::from_dollars);
    amount.ok_or_else(|| {
        refuse(
            text,
            "an amount of US dollars",
            "write it like `2` or `$2.50`, with no comma",
        )
    })
}

pub fn budget(text: &str) -> Result<Money, Mistake> {
    let nothing = || {
        Mistake::new(
            "with a budget of nothing, no run could start",
            "give an amount, or stop the loop with `enabled: false`",
        )
    };
    Some(dollars(text)?)
        .filter(|amount| *amount > Money::ZERO)
        .ok_or_else(nothing)
}

pub fn duration(text: &str) -> Result<Duration, Mistake> {
    // To the library, `30M` would be months.
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
        refuse(
            text,
            "a length of time",
            "give it with a unit, like `90s`, `30m` or `2h`",
        )
    })
}

pub fn timeout(text: &str) -> Result<Duration, Mistake> {
    const LONGEST: Duration = Duration::from_secs(7 * 24 * 60 * 60);
    let fits = |timeout: &Duration| !timeout.is_zero() && *timeout <= LONGEST;
    Some(duration(text)?).filter(fits).ok_or_else(|| {
        refuse(
            text,
            "a possible timeout",
            "give more than nothing, and at most 7 days",
        )
    })
}

/// Of a loop, a service, or something that the operator offers.
pub fn name(text: &str) -> Result<String, Mistake> {
    require(
        made_of(text, "-_") && text.len() <= 50,
        text,
        "a valid name",
        "use up to 50 letters, digits, `-` and `_`",
    )
}

pub fn computer(text: &str) -> Result<String, Mistake> {
    require(
        !text.contains(char::is_control) && text.len() <= 100,
        text,
        "a computer's name",
        "give the name under which it was connected",
    )
}

pub fn variable(text: &str) -> Result<String, Mistake> {
    let fits = made_of(text, "_") && !text.starts_with(|first: char| first.is_ascii_digit());
    require(
        fits,
        text,
        "the name of an environment variable",
        "use letters, digits and `_`, like `NPM_TOKEN`",
    )
}

/// A variable that a loop may set.
pub fn own_variable(text: &str) -> Result<String, Mistake> {
    require(
        !text.starts_with("LOOPS_"),
        text,
        "free to use",
        "Loops sets the variables that start with `LOOPS_`; choose another name",
    )?;
    variable(text)
}

pub fn model(text: &str) -> Result<String, Mistake> {
    let fits = text.split('/').all(|part| !part.is_empty())
        && !text.contains(char::is_whitespace)
        && !text.starts_with('-');
    require(
        fits,
        text,
        "a model's name",
        "write `provider/model` or the model's id, with no spaces",
    )
}

/// Without its `@`.
pub fn login(text: &str) -> Result<String, Mistake> {
    let login = text.trim_start_matches('@');
    let fits = made_of(login.strip_suffix("[bot]").unwrap_or(login), "-_") && login.len() <= 100;
    require(
        fits,
        login,
        "a GitHub login",
        "write one login, like `octocat` or `\"dependabot[bot]\"`; several go in a list",
    )
}

/// A login or `org/team`, without its `@`.
pub fn login_or_team(text: &str) -> Result<String, Mistake> {
    let team = text.trim_start_matches('@');
    match team.split_once('/') {
        Some((organisation, slug)) => require(
            made_of(organisation, "-_") && made_of(slug, "-_."),
            team,
            "a team",
            "write `\"@org/team\"`",
        ),
        None => login(text),
    }
}

pub fn label(text: &str) -> Result<String, Mistake> {
    require(
        text.chars().count() <= 50 && !text.contains(char::is_control),
        text,
        "a label",
        "GitHub's labels have up to 50 characters",
    )
}

/// By the rules of `git check-ref-format`.
pub fn branch(text: &str) -> Result<String, Mistake> {
    let branch = text.strip_prefix("refs/heads/").unwrap_or(text);
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let bad = branch
        .contains(|character: char| character.is_control() || " ~^:?*[\\".contains(character))
        || branch.split('/').any(bad_part)
        || branch.contains("..")
        || branch.contains("@{")
        || branch.ends_with('.')
        || branch.starts_with('-');
    require(
        !bad,
        branch,
        "a branch's name",
        "name one branch, like `main` or `release/2.x`",
    )
}

pub fn path_glob(text: &str) -> Result<String, Mistake> {
    PathGlobs::check(text).map(|()| text.to_owned())
}

pub fn repository_glob(text: &str) -> Result<String, Mistake> {
    let glob = text.strip_prefix('!').unwrap_or(text);
    let fits = made_of(glob, "-_./*?[]{},!")
        && glob.len() <= 200
        && glob.matches('/').count() <= 1
        && Glob::new(glob).is_ok();
    require(
        fits,
        text,
        "a glob over repositories",
        "write a name, or a glob like `\"api-*\"`; `\"!legacy\"` leaves one out",
    )
}

pub fn selecting(globs: Vec<String>) -> Result<Vec<String>, Mistake> {
    if globs.iter().all(|glob| glob.starts_with('!')) {
        return Err(Mistake::new(
            "this selects no repository",
            "name some, or add `\"*\"` for all",
        ));
    }
    Ok(globs)
}

fn stays_inside(path: &str) -> bool {
    let from_a_drive = path
        .get(1..)
        .is_some_and(|rest| rest.starts_with(":/") || rest.starts_with(":\\"));
    !path.starts_with(['/', '~', '$'])
        && !from_a_drive
        && !path.split(['/', '\\']).any(|part| part == "..")
}

pub fn context(text: &str) -> Result<String, Mistake> {
    match text
        .split_once(':')
        .map(|(kind, rest)| (kind.to_lowercase(), rest.trim()))
    {
        Some((kind, rest)) if kind == "loop" => Ok(format!("loop:{}", name(rest)?)),
        Some((kind, rest)) if kind == "run" => match rest.trim_start_matches('#').parse::<i64>() {
            Ok(id @ 1..) => Ok(format!("run:{id}")),
            _ => Err(refuse(rest, "a run's number", "write it like `run:42`")),
        },
        Some((_, rest)) if rest.starts_with("//") => Err(refuse(
            text,
            "in the repository",
            "give the address in `prompt`, and its host in `network`",
        )),
        _ => {
            let help = "write the path from the repository's root, without `..` or a leading `/`";
            require(
                stays_inside(text.trim_start_matches('!')),
                text,
                "inside the repository",
                help,
            )?;
            path_glob(text)
        }
    }
}

/// A path in the checkout, or `~/…`, without needless dots and slashes.
pub fn cache(text: &str) -> Result<String, Mistake> {
    let in_home = text
        .strip_prefix("~/")
        .or_else(|| text.strip_prefix("$HOME/"));
    let path = in_home.unwrap_or(text);
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let fits = stays_inside(path)
        && !parts.is_empty()
        && !parts.iter().any(|part| part.eq_ignore_ascii_case(".git"))
        && !path.contains(|character: char| character.is_control() || "*?\\".contains(character));
    let help = "name a folder in the checkout or under `~/`, like `node_modules` or `~/.cargo/registry`, with no glob, `..` or `.git`";
    require(fits, text, "a path that can be cached", help)?;
    Ok(format!(
        "{}{}",
        if in_home.is_some() { "~/" } else { "" },
        parts.join("/")
    ))
}

/// `example.com`, `*.example.com` or either with a port, in lower-case ASCII.
pub fn host(text: &str) -> Result<String, Mistake> {
    let wrong = || {
        refuse(
            text,
            "a host",
            "write it like `example.com`, `\"*.example.com\"` or `example.com:8443`, with no `https://` or path; several go in a list",
        )
    };
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, port)) => (
            name,
            format!(
                ":{}",
                port.parse::<std::num::NonZeroU16>().map_err(|_| wrong())?
            ),
        ),
        None => (text, String::new()),
    };
    let (wildcard, name) = name
        .strip_prefix("*.")
        .map_or(("", name), |name| ("*.", name));
    match Host::parse(name.strip_suffix('.').unwrap_or(name)).map_err(|_| wrong())? {
        Host::Domain(name)
            if name.len() <= 253 && name.split('.').all(|label| made_of(label, "-_")) =>
        {
            Ok(format!("{wildcard}{name}{port}"))
        }
        address @ (Host::Ipv4(_) | Host::Ipv6(_)) if wildcard.is_empty() => {
            Ok(format!("{address}{port}"))
        }
        _ => Err(wrong()),
    }
}
