//! A WebDAV multistatus answer, read as it arrives: a whole calendar is never in memory as XML.

use hyper::StatusCode;
use quick_xml::events::Event;
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, escape};
use tokio::time::timeout;
use url::Url;

use crate::adapters::site::{ANSWER, Answer, network, silence, unusable};
use crate::shelves::Fault;

pub const NAMESPACES: &str = r#"xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav""#;
const MAX_SIZE: usize = 64 << 20;
const MAX_DEPTH: usize = 16;

/// What the server says of one address.
pub struct Response {
    pub url: Url,
    /// Of the address itself, where no properties come with it.
    pub status: Option<u16>,
    found: Vec<Leaf>,
}

/// An element inside a property that the server has, or that property itself.
struct Leaf {
    property: String,
    name: String,
    /// Its text, or else its `name` attribute.
    value: String,
}

impl Response {
    pub fn values<'a>(&'a self, property: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
        let leaves = self.found.iter().filter(move |it| it.property == property && it.name == name);
        leaves.map(|leaf| leaf.value.trim())
    }

    pub fn has(&self, property: &str, name: &str) -> bool {
        self.values(property, name).next().is_some()
    }

    pub fn text<'a>(&'a self, property: &'a str) -> Option<&'a str> {
        self.values(property, property).find(|text| !text.is_empty())
    }

    /// The last part of its path, as it is written.
    pub fn segment(&self) -> &str {
        self.url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }
}

/// Hands over each response, and gives the sync token if the answer ends with one.
pub async fn read(
    answer: Answer,
    each: impl FnMut(Response) + Send,
) -> Result<Option<String>, Fault> {
    let answer = answer.successful()?;
    if answer.status != StatusCode::MULTI_STATUS {
        return Err(not_dav());
    }
    timeout(3 * ANSWER, parse(answer, each)).await.unwrap_or_else(|_| Err(silence()))
}

async fn parse(
    answer: Answer,
    mut each: impl FnMut(Response) + Send,
) -> Result<Option<String>, Fault> {
    let base = answer.url.clone();
    let mut reader = NsReader::from_reader(answer.stream(MAX_SIZE));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut path, mut text) = (Vec::new(), Vec::<String>::new(), String::new());
    let (mut href, mut status, mut token) = (None, None, None);
    let (mut found, mut pending, mut has_them) = (Vec::new(), Vec::new(), true);
    loop {
        buffer.clear();
        let (namespace, event) = match reader.read_resolved_event_into_async(&mut buffer).await {
            Ok(read) => read,
            Err(quick_xml::Error::Io(error)) => return Err(network(error)),
            Err(_) => return Err(not_dav()),
        };
        match event {
            Event::Start(_) if path.len() >= MAX_DEPTH => return Err(not_dav()),
            Event::Start(start) => {
                let is_ours = matches!(
                    namespace,
                    ResolveResult::Bound(Namespace("DAV:" | "urn:ietf:params:xml:ns:caldav"))
                );
                path.push(if is_ours {
                    start.local_name().into_inner().to_owned()
                } else {
                    String::new()
                });
                let name = start.try_get_attribute("name").ok().flatten();
                text = name.map(|name| name.value.into_owned()).unwrap_or_default();
            }
            Event::Text(part) => text.push_str(&part.into_inner()),
            Event::CData(part) => text.push_str(&part.into_inner()),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(c)) => text.push(c),
                _ => text.push_str(
                    escape::resolve_xml_entity(&entity.into_inner()).unwrap_or("\u{fffd}"),
                ),
            },
            Event::End(_) => {
                let value = std::mem::take(&mut text);
                let code =
                    || value.split_whitespace().nth(1).and_then(|code| code.parse::<u16>().ok());
                match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                    ["multistatus"] => return Ok(token),
                    [_, "sync-token"] => token = Some(value.trim().to_owned()),
                    [_, "response", "href"] => href = base.join(value.trim()).ok(),
                    [_, "response", "status"] => status = code(),
                    [_, "response", "propstat", "status"] => {
                        has_them = code().is_some_and(|code| code < 300)
                    }
                    [_, "response", "propstat", "prop", property, ref inner @ ..] => {
                        let name = inner.last().copied().unwrap_or(property).to_owned();
                        pending.push(Leaf { property: property.to_owned(), name, value });
                    }
                    [_, "response", "propstat"] => {
                        found.extend(pending.drain(..).filter(|_| has_them));
                        has_them = true;
                    }
                    [_, "response"] => {
                        let (status, found) = (status.take(), std::mem::take(&mut found));
                        each(Response { url: href.take().ok_or_else(not_dav)?, status, found });
                    }
                    _ => {}
                }
                path.pop();
            }
            Event::Eof if path.is_empty() => return Err(not_dav()),
            Event::Eof => return Err(network("its answer was cut off")),
            _ => {}
        }
    }
}

fn not_dav() -> Fault {
    unusable("What answers at this address is not a CalDAV server")
}
