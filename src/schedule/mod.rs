//! English or cron, and a timezone, to instants.
