//! All of GitHub's HTTP: authentication, rate limits, paging and our own small types.
