//! Claims and completes until it is killed, and prints each change as soon as the store has acknowledged it.

use taskstore::Store;
use taskstore::request::{Claim, Complete};

fn main() -> taskstore::Result<()> {
    let agent = std::env::args().next_back().expect("a name");
    let builder =
        std::env::var("TASKSTORE_DB").map_or_else(|_| Ok(Store::builder(".tasks")), |url| Store::connect(&url))?;
    let store = builder.agent(&agent).open()?;
    loop {
        let id = store.claim(Claim::new().wait(600))?.task.stored.id;
        println!("claim {id}");
        store.complete(Complete::new(&id).result(&agent))?;
        println!("complete {id}");
    }
}
