//! Webhooks.
use super::Service;
pub struct Webhook<'a> {
    pub event: &'a str,
    pub delivery: &'a str,
    pub signature: &'a str,
    pub content_type: &'a str,
    pub body: &'a [u8],
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// On disk: 202.
    Kept,
    /// Nothing cares about it: 200.
    Dropped,
    /// 401.
    BadSignature,
    /// Signed, but without an event name or a delivery id: 400.
    Malformed,
}
impl Service {
    pub async fn receive(&self, _webhook: Webhook<'_>) -> anyhow::Result<Received> {
        todo!()
    }
    /// When a signed webhook last reached this node, kept or not.
    pub fn last_webhook(&self) -> Option<crate::store::Time> {
        todo!()
    }
}
