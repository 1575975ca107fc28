//! The one table of operations. Every door translates into these requests and out of these replies.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::{reply, request};

/// A request whose type fixes the type of its reply.
pub trait Operation: Into<Request> {
    /// What the operation answers.
    type Reply: DeserializeOwned;

    /// Unwraps the reply to this operation. Panics on the reply to any other.
    fn unwrap_reply(reply: Reply) -> Self::Reply;
}

macro_rules! operations {
    ($($name:ident: $request:ident -> $reply:ident,)*) => {
        /// Any request. In JSON, an object whose one key names the operation: `{"show": {"id": "a"}}`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Request {
            $(#[doc = concat!("See [`request::", stringify!($request), "`].")] $name(request::$request),)*
        }

        /// Any reply. In JSON, just its fields.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Reply {
            $(#[doc = concat!("Answers [`Request::", stringify!($name), "`].")] $name(reply::$reply),)*
        }

        impl Request {
            /// Reads the JSON that answers this request.
            pub fn parse_reply(&self, json: &str) -> serde_json::Result<Reply> {
                match self {
                    $(Self::$name(_) => serde_json::from_str(json).map(Reply::$name),)*
                }
            }
        }

        $(
            impl From<request::$request> for Request {
                fn from(request: request::$request) -> Self {
                    Self::$name(request)
                }
            }

            impl Operation for request::$request {
                type Reply = reply::$reply;

                fn unwrap_reply(reply: Reply) -> Self::Reply {
                    let Reply::$name(reply) = reply else { panic!("the reply answers another operation") };
                    reply
                }
            }
        )*
    };
}

operations! {
    Create: NewTask -> TaskReply,
    Plan: Plan -> Planned,
    Edit: Edit -> TaskReply,
    Claim: Claim -> Claimed,
    Resume: Resume -> Resumed,
    Checkpoint: Checkpoint -> TaskReply,
    Renew: Renew -> TaskReply,
    KeepAlive: KeepAlive -> Leases,
    Release: Release -> TaskReply,
    Complete: Complete -> Completed,
    Approve: Approve -> Completed,
    Reject: Reject -> TaskReply,
    Fail: Fail -> TaskReply,
    Retry: Retry -> TaskReply,
    Pause: Pause -> TaskReply,
    Unpause: Unpause -> TaskReply,
    Cancel: Cancel -> Cancelled,
    Reopen: Reopen -> Reopened,
    Delete: Delete -> TaskReply,
    Import: Import -> ImportReport,
    Export: Export -> Exported,
    Doctor: Doctor -> Diagnosis,
    Prune: Prune -> Pruned,
    Show: Show -> TaskReply,
    List: List -> TaskList,
    Ready: Ready -> TaskList,
    Why: Why -> Explanation,
    Status: Overview -> Summary,
    Forecast: Forecast -> Outlook,
    Graph: Diagram -> Drawing,
    Log: Log -> History,
}

impl Request {
    /// The operation's name, as the log gives it.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether the request can change the store.
    pub fn writes(&self) -> bool {
        match self {
            Self::Plan(plan) => !plan.dry_run,
            Self::Import(import) => !import.dry_run,
            Self::Prune(prune) => !prune.dry_run,
            Self::Doctor(doctor) => doctor.repair,
            Self::Export(_)
            | Self::Show(_)
            | Self::List(_)
            | Self::Ready(_)
            | Self::Why(_)
            | Self::Status(_)
            | Self::Forecast(_)
            | Self::Graph(_)
            | Self::Log(_) => false,
            _ => true,
        }
    }
}
