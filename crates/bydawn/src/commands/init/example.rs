//! The examples that the binary carries.

use std::fs;
use std::path::Path;

use bydawn_core::{Error, OrFail, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Example {
    Sap,
    Pim,
    Crm,
    Erp,
    Materials,
    Brake,
}

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("BYDAWN_EXAMPLES"), "/", $folder, "/", $name)))),*]
    };
}

impl Example {
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Sap => files!("sap": "job.toml", "get-products.xml", "page-1.xml", "page-2.xml"),
            Self::Pim => files!("pim": "job.toml", "products.csv"),
            Self::Crm => files!("crm": "job.toml", "job.examples.toml", "opportunities.json", "owners.csv"),
            Self::Erp => files!("erp": "job.toml", "erp.toml", "articles-2025-01-10.csv", "articles-2025-01-11.csv"),
            Self::Materials => {
                files!("materials": "job.toml", "categories.toml", "categories.csv", "matmas-2027-01-10.xml", "matmas-2027-01-11.xml")
            }
            Self::Brake => files!("brake": "job.toml", "prices-2027-01-10.csv", "prices-2027-01-11.csv"),
        }
    }

    /// The job file and the options of each run that the example is made for.
    pub fn runs(self) -> &'static [&'static str] {
        match self {
            Self::Brake => &["job.toml --as-of 2027-01-10", "job.toml --as-of 2027-01-11"],
            Self::Erp => &["erp.toml --as-of 2025-01-10", "job.toml --as-of 2025-01-10"],
            Self::Materials => &["categories.toml", "job.toml --as-of 2027-01-10"],
            _ => &["job.toml"],
        }
    }

    /// Overwrites nothing.
    pub fn write(self, folder: &Path) -> Result<()> {
        if let Some(taken) = self.files().iter().map(|(name, _)| folder.join(name)).find(|path| path.exists()) {
            return Err(Error::usage(format!("{} exists already", taken.display())).with_hint("Name another folder"));
        }
        fs::create_dir_all(folder)
            .and_then(|()| self.files().iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
            .or_fail(format_args!("writing to {}", folder.display()))
    }
}
