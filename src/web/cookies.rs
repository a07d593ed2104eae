//! Our cookies, which no script and no other site can use.

use axum::http::{HeaderMap, HeaderName, header};
use axum::response::AppendHeaders;
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};

use crate::settings::Settings;

pub type SetCookie = AppendHeaders<[(HeaderName, String); 1]>;

#[derive(Clone)]
pub struct Cookies {
    jar: CookieJar,
    secure: bool,
}

impl Cookies {
    pub fn new(headers: &HeaderMap, settings: &Settings) -> Self {
        let secure = settings
            .public_url
            .as_ref()
            .is_some_and(|url| url.scheme() == "https");
        Self::with_security(headers, secure)
    }

    pub fn with_security(headers: &HeaderMap, secure: bool) -> Self {
        Self {
            jar: CookieJar::from_headers(headers),
            secure,
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.jar.get(&self.full_name(name)).map(Cookie::value)
    }

    /// It lasts until the browser closes.
    pub fn set(&self, name: &str, value: &str) -> SetCookie {
        send(&self.cookie(name, value))
    }

    pub fn clear(&self, name: &str) -> SetCookie {
        let mut cookie = self.cookie(name, "");
        cookie.make_removal();
        send(&cookie)
    }

    fn cookie(&self, name: &str, value: &str) -> Cookie<'static> {
        // Lax, because the browser comes back from GitHub by a link.
        let cookie = Cookie::build((self.full_name(name), value.to_owned()));
        cookie
            .path("/")
            .http_only(true)
            .secure(self.secure)
            .same_site(SameSite::Lax)
            .build()
    }

    /// The prefix keeps a neighbouring subdomain from planting one.
    fn full_name(&self, name: &str) -> String {
        format!("{}loops-{name}", if self.secure { "__Host-" } else { "" })
    }
}

fn send(cookie: &Cookie<'_>) -> SetCookie {
    AppendHeaders([(header::SET_COOKIE, cookie.encoded().to_string())])
}
