//! Requests that a resident plugin has made itself.

use bytes::Bytes;
use http::{Request, Response};
use windlass_core::object::write::ApiError;

use crate::{api::Api, request::Call, transport::AnswerBody};

impl Api {
    /// Returns the answer whatever its status, and leaves the reading of its body, and any retry, to the caller. The
    /// caller also bounds how many are in flight. A request that `writes` is sent only while the host may write.
    pub async fn relay(&self, request: Request<Bytes>, writes: bool) -> Result<Response<AnswerBody>, ApiError> {
        let call = Call { request, writes };
        let exchange = async {
            let time = self.time_left(&call)?;
            tokio::time::timeout(time, self.exchange(&call, time)).await.unwrap_or_else(|_| Err(self.silent()))
        };
        self.paced(exchange).await
    }
}
