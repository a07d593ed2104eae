//! A proposal to writes on GitHub; check runs, comments and the status issue.
