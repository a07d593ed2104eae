//! Lists that come a page at a time.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Caller, GitHub};
use super::transport::{Request, unreadable};
use super::{Result, query};

pub struct Page<T> {
    pub items: Vec<T>,
    /// The address of the next page, if there is one.
    pub next: Option<String>,
}

impl GitHub {
    pub(super) async fn page<T: DeserializeOwned>(
        &self,
        caller: Caller,
        url: String,
    ) -> Result<Page<T>> {
        let reply = self.send(caller, Request::get(url)).await?;
        let next = reply.header("link").and_then(next_link);
        let next = next.map(|link| self.own_link(link)).transpose()?;
        let list = match reply.json().await? {
            // Some lists come wrapped in an object, beside their `total_count`.
            Value::Object(fields) => fields.into_values().find(Value::is_array),
            list => Some(list),
        };
        let items = serde_json::from_value(list.unwrap_or_default())
            .map_err(|error| unreadable(error, false))?;
        Ok(Page { items, next })
    }

    /// Fetches a page only when its items are asked for.
    pub(super) fn items<T: DeserializeOwned + Send + 'static>(
        &self,
        caller: Caller,
        url: &str,
    ) -> BoxStream<'static, Result<T>> {
        let first = if url.contains("per_page=") {
            url.to_owned()
        } else {
            query(url, &[("per_page", "100")])
        };
        let pages = stream::try_unfold(
            (self.clone(), Some(first)),
            move |(github, url)| async move {
                let Some(url) = url else {
                    return Result::<_>::Ok(None);
                };
                let page = github.page::<T>(caller, url).await?;
                let items = stream::iter(page.items).map(Ok);
                Ok(Some((items, (github, page.next))))
            },
        );
        pages.try_flatten().boxed()
    }
}

fn next_link(header: &str) -> Option<&str> {
    header.split('<').find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        parameters.contains(r#"rel="next""#).then_some(url)
    })
}
