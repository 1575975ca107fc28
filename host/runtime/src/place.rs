//! Where a store is kept.

use std::path::{Path, PathBuf};

use crate::Watch;
use crate::folder::Location;

#[derive(Clone)]
pub enum Place {
    Folder(Location),
    #[cfg(feature = "postgres")]
    Database(std::sync::Arc<crate::postgres::Address>),
}

impl Place {
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Folder(location) => Some(location),
            #[cfg(feature = "postgres")]
            Self::Database(_) => None,
        }
    }

    pub fn location_mut(&mut self) -> Option<&mut Location> {
        match self {
            Self::Folder(location) => Some(location),
            #[cfg(feature = "postgres")]
            Self::Database(_) => None,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.location().map(|location| location.path.as_path())
    }

    /// It holds no password.
    pub fn name(&self) -> String {
        match self {
            Self::Folder(Location { path, .. }) => path.display().to_string(),
            #[cfg(feature = "postgres")]
            Self::Database(address) => address.name.clone(),
        }
    }

    pub fn watch(&self) -> Watch {
        match self {
            Self::Folder(location) => Watch::new(&location.path),
            #[cfg(feature = "postgres")]
            Self::Database(address) => Watch::on(crate::postgres::Listener::new(address.clone())),
        }
    }
}

impl From<PathBuf> for Place {
    fn from(path: PathBuf) -> Self {
        Self::Folder(Location { path, workspace: None })
    }
}
