//! "Did you mean".

/// The candidate that `word` is most likely a slip for, if any is close. Letter case is ignored.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing takes the product of the lengths, and no name is this long.
    if word.len() > 200 {
        return None;
    }
    let word = word.to_lowercase();
    let length = word.chars().count();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&word, &candidate);
        let longer = length.max(candidate.chars().count());
        let a_part = length.min(candidate.len()) >= 3
            && (candidate.contains(&word) || word.starts_with(&candidate));
        if edits <= ((longer + 1) / 3).max(1) && edits < longer {
            Some((false, edits))
        } else {
            a_part.then_some((true, edits))
        }
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
