use std::io::Read;
use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{Address, Target, TargetSettings, Write};
use bydawn_core::{Context, Error, Result};
use bydawn_net::sftp::{Settings, Uploader};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::folder::{Folder, check_is_fixed, join};
use crate::settings::FileWriteSettings;
use crate::target::FileTarget;

/// Files in a folder on an SFTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SftpSettings {
    /// The folder, as `sftp://user@host:port/absolute/path`, or `/~/path` for one in the user's home. It is made if it
    /// is missing.
    url: String,
    #[serde(flatten)]
    server: Settings,
}

impl TargetSettings for SftpSettings {
    type WriteSettings = FileWriteSettings;

    fn load(
        self,
        writes: Vec<(Write, FileWriteSettings)>,
        folder: &Path,
        mistakes: &mut Mistakes,
    ) -> Option<Box<dyn Target>> {
        mistakes.take(&["url"], check_is_fixed(&self.url));
        let (client, path): (Uploader, _) = self.server.load(&self.url, folder, mistakes);
        let name = client.describe(&join(&path, ""));
        FileTarget::load(Sftp { name, path, client: Mutex::new(client) }, writes, mistakes)
    }
}

struct Sftp {
    name: String,
    path: String,
    client: Mutex<Uploader>,
}

impl Folder for Sftp {
    fn address(&self) -> Address {
        Address::named(&self.name)
    }

    fn check(&self, cx: &Context) -> Result<()> {
        if self.client.lock().is_file(cx, &self.path)? {
            return Err(Error::lasting(format!("{} is not a folder", self.name.trim_end_matches('/')))
                .with_hint("`url` names the folder, and each write's `to` a file in it"));
        }
        Ok(())
    }

    fn exists(&self, cx: &Context, name: &str) -> Result<bool> {
        self.client.lock().exists(cx, &join(&self.path, name))
    }

    fn replace(&self, cx: &Context, name: &str, temporary: &str, content: &mut dyn Read) -> Result<()> {
        self.client.lock().replace(cx, &join(&self.path, name), &join(&self.path, temporary), content)
    }
}
