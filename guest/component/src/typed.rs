//! The typed functions: each lifts its arguments into a request, and lowers the reply.

use taskstore_rules::{Operation, Result, request};

use crate::bindings::exports::taskstore::store::tasks::{self as wit, Guest};
use crate::lift::Lift;
use crate::lower::Lower;
use crate::{Component, instance};

type Answer<T> = Result<T, wit::Error>;

#[expect(clippy::result_large_err, reason = "the WIT fixes the type")]
fn call<O: Operation<Reply: Lower>>(caller: wit::Caller, request: impl Lift<O>) -> Answer<<O::Reply as Lower>::Wit> {
    let reply = request.lift().and_then(|request| instance::execute(&caller.lift()?, &request.into()));
    reply.map(|reply| O::unwrap_reply(reply).lower()).map_err(Lower::lower)
}

macro_rules! functions {
    ($($function:ident($argument:ident as $request:ident) -> $reply:ident;)*) => {$(
        fn $function(caller: wit::Caller, request: wit::$argument) -> Answer<wit::$reply> {
            call::<request::$request>(caller, request)
        }
    )*};
}

impl Guest for Component {
    functions! {
        create(NewTask as NewTask) -> Task;
        plan(PlanRequest as Plan) -> Planned;
        edit(EditRequest as Edit) -> Task;
        claim(ClaimRequest as Claim) -> Claimed;
        resume(ResumeRequest as Resume) -> Resumed;
        checkpoint(CheckpointRequest as Checkpoint) -> Task;
        renew(RenewRequest as Renew) -> Task;
        release(ReleaseRequest as Release) -> Task;
        complete(CompleteRequest as Complete) -> Completed;
        approve(ApproveRequest as Approve) -> Completed;
        reject(RejectRequest as Reject) -> Task;
        fail(FailRequest as Fail) -> Task;
        retry(RetryRequest as Retry) -> Task;
        pause(PauseRequest as Pause) -> Task;
        unpause(UnpauseRequest as Unpause) -> Task;
        cancel(CancelRequest as Cancel) -> Cancelled;
        reopen(ReopenRequest as Reopen) -> Reopened;
        delete(DeleteRequest as Delete) -> Task;
        import_tasks(ImportRequest as Import) -> ImportReport;
        doctor(DoctorRequest as Doctor) -> Diagnosis;
        prune(PruneRequest as Prune) -> Pruned;
        list_tasks(ListRequest as List) -> TaskList;
        ready(ReadyRequest as Ready) -> TaskList;
        graph(GraphRequest as Diagram) -> Drawing;
        log(LogRequest as Log) -> History;
    }

    fn keep_alive(caller: wit::Caller) -> Answer<Vec<wit::Lease>> {
        call::<request::KeepAlive>(caller, request::KeepAlive {})
    }

    fn export_tasks(caller: wit::Caller) -> Answer<String> {
        call::<request::Export>(caller, request::Export {})
    }

    fn show(caller: wit::Caller, id: String) -> Answer<wit::Task> {
        call::<request::Show>(caller, request::Show { id })
    }

    fn why(caller: wit::Caller, id: String) -> Answer<wit::Explanation> {
        call::<request::Why>(caller, request::Why { id })
    }

    fn status(caller: wit::Caller) -> Answer<wit::Summary> {
        call::<request::Overview>(caller, request::Overview {})
    }
}
