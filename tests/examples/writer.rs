//! Writes until it is killed, and prints each change as soon as the store has acknowledged it.

use taskstore::Store;
use taskstore::request::{Complete, NewTask};

fn main() -> taskstore::Result<()> {
    let name = std::env::args().nth(1).expect("a name");
    let store = Store::builder(".tasks").agent(&name).open()?;
    for number in 0_u64.. {
        let id = format!("{name}-{number}");
        // Now and then a commit is large enough for a side file.
        let description = "x".repeat(if number % 16 == 5 { 70_000 } else { 200 });
        store.create(NewTask::new(&id).id(&id).description(description))?;
        println!("create {id}");
        store.claim(&id)?;
        println!("claim {id}");
        store.complete(Complete::new(&id).result(&name))?;
        println!("complete {id}");
        if number % 4 == 0 {
            store.flush();
        }
    }
    Ok(())
}
