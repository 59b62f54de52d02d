//! MCP as one message a line, the framing of stdio.

use std::io;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{messages, session};
use crate::access::Caller;
use crate::http::MAX_BODY;
use crate::tools::Tools;

/// Serves one session until the input ends or the agent is revoked.
pub async fn serve_lines(
    tools: Arc<Tools>,
    caller: Caller,
    mut input: impl AsyncBufRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (inlet, replies) = match session::open(tools, caller) {
        Ok(session) => session,
        Err(refusal) => {
            return write_line(
                &mut output,
                messages::error(&Default::default(), messages::INTERNAL_ERROR, &refusal.message),
            )
            .await;
        }
    };
    let (complain, mut complaints) = tokio::sync::mpsc::channel(1);
    let read = async {
        while let Some(line) = read_line(&mut input).await? {
            if let Err(error) = inlet.accept(&line).await {
                let _ = complain.send(error).await;
            }
        }
        Ok(())
    };
    let write = async {
        // The replies' end, marked by `None`, ends both.
        let replies = replies.map(Some).chain(stream::iter([None]));
        let complaints = stream::poll_fn(|context| complaints.poll_recv(context)).map(Some);
        let mut lines = std::pin::pin!(stream::select(replies, complaints));
        while let Some(Some(line)) = lines.next().await {
            write_line(&mut output, line).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = read => ended,
        ended = write => ended,
    }
}

/// The next line that is not blank. One over the size limit is skipped to its end, and is an error
/// of kind `FileTooLarge`.
pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let (mut line, mut too_long) = (Vec::new(), false);
    loop {
        line.clear();
        let length = (&mut *input).take(MAX_BODY as u64 + 1).read_until(b'\n', &mut line).await?;
        if length > MAX_BODY && !line.ends_with(b"\n") {
            too_long = true;
        } else if too_long {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "The message is larger than 1 MiB.",
            ));
        } else if length == 0 {
            return Ok(None);
        } else if !line.trim_ascii().is_empty() {
            line.truncate(line.trim_ascii_end().len());
            return Ok(Some(line));
        }
    }
}

pub(super) async fn write_line(
    output: &mut (impl AsyncWrite + Unpin),
    line: impl Into<Vec<u8>>,
) -> io::Result<()> {
    let mut line = line.into();
    line.push(b'\n');
    output.write_all(&line).await?;
    output.flush().await
}
