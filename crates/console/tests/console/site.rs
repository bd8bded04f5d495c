//! A job in a temporary folder, with a console whose scheduler only notes its orders.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bydawn_console::{Login, Options, Scheduler, ServedJob, StartRequest};
use bydawn_core::Result;
use bydawn_engine::Task;
use bydawn_job::{Environment, JobFile};
use bydawn_store::{Access, StateStore};
use bydawn_testkit::postgres::Postgres;
use parking_lot::Mutex;

pub const JOB: &str = r#"
item = { key = ["sku"] }
source = { type = "file", path = "feed.csv" }
fields = { sku = {}, price = { type = "decimal" } }
[target]
type = "sql"
url = "sqlite:shop.db"
write = [{ to = "products", create = true, deactivate = { field = "active", active = true, inactive = false } }]
"#;

pub const TOKEN: &str = "the-token-of-the-tests";

thread_local! {
    /// Not in the site, which the console's threads never let go of.
    static LEDGER: RefCell<Option<Arc<Postgres>>> = const { RefCell::new(None) };
}

type Scheduling = Box<dyn Fn(&mut ServedJob) + Send>;

pub struct Site {
    pub folder: tempfile::TempDir,
    pub orders: Mutex<Vec<StartRequest>>,
    scheduling: Mutex<Scheduling>,
    store: StateStore,
}

impl Scheduler for Site {
    fn jobs(&self) -> Vec<ServedJob> {
        let files = std::fs::read_dir(self.folder.path()).into_iter().flatten().map(|file| file.unwrap().path());
        let mut files: Vec<_> = files.filter(|file| file.extension().is_some_and(|it| it == "toml")).collect();
        files.sort();
        let serve = |path: &PathBuf| match JobFile::load(path, &Environment::default(), |_| Some(())) {
            Ok((info, ())) => ServedJob::idle(info),
            Err(error) => ServedJob {
                problem: Some(error.to_string()),
                ..ServedJob::idle(JobFile::outline(path, &Environment::default()))
            },
        };
        let mut jobs: Vec<_> = files.iter().map(serve).collect();
        jobs.iter_mut().for_each(&*self.scheduling.lock());
        jobs
    }

    fn start(&self, _: &str, order: StartRequest) -> Result<()> {
        self.orders.lock().push(order);
        Ok(())
    }
}

impl Site {
    pub fn new() -> Arc<Self> {
        let (folder, (server, url)) = (tempfile::tempdir().unwrap(), bydawn_testkit::state::ledger_database().unzip());
        let parts = url.as_ref().and(folder.path().to_str());
        let store = StateStore::new(url.as_ref().map(AsRef::as_ref), parts, &Default::default()).unwrap();
        let site = Self { folder, orders: Mutex::default(), scheduling: Mutex::new(Box::new(|_| {})), store };
        LEDGER.set(server);
        site.write("shop.toml", JOB);
        Arc::new(site)
    }

    /// Sets what the scheduler says of each job from now on.
    pub fn schedule(&self, tell: impl Fn(&mut ServedJob) + Send + 'static) {
        *self.scheduling.lock() = Box::new(tell);
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Syncs these lines of `sku,price` on a day of January 2027.
    pub fn night(&self, day: i8, lines: &str) {
        self.night_of(jiff::civil::date(2027, 1, day), lines);
    }

    /// Writes the feed. Its lines are of `sku,price`, unless the first starts with `#` and is the header.
    pub fn publish(&self, lines: &str) {
        let feed = lines.strip_prefix('#').map_or_else(|| format!("sku,price\n{lines}\n"), |all| format!("{all}\n"));
        self.write("feed.csv", &feed);
        // A run watches a file that has just been written for a while, before it deactivates.
        let file = std::fs::File::options().append(true).open(self.folder.path().join("feed.csv")).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    pub fn night_of(&self, night: jiff::civil::Date, lines: &str) {
        self.publish(lines);
        let path = self.folder.path().join("shop.toml");
        let (info, (job, source)) =
            JobFile::load(&path, &Environment::default(), |it| it.job().zip(it.source())).unwrap();
        let state = self.store.open(&info.folder, &info.name, Access::Write).unwrap();
        let options = bydawn_engine::Options { night, ..Default::default() };
        assert_eq!(bydawn_engine::run(&job, &state, Task::Fetch(source), &options, &mut |_| {}).unwrap().error, None);
    }

    /// The login is by name if the folder has a file `users`, and else by [`TOKEN`].
    pub fn options(&self) -> Options {
        let users = self.folder.path().join("users");
        Options {
            listen: ([127, 0, 0, 1], 0).into(),
            login: if users.exists() { Login::Users(users) } else { Login::Token(TOKEN.into()) },
            hosts: vec!["Sync.example".into()],
            state: self.store.clone(),
            environment: Environment::default(),
        }
    }

    /// A browser, which has opened the console's link if there is one.
    pub fn serve(self: &Arc<Self>) -> Client {
        let client = self.serve_to_stranger();
        if matches!(self.options().login, Login::Users(_)) {
            return client;
        }
        let reply = client.get(&format!("/login?token={TOKEN}")).is(303);
        client.with(&format!("Cookie: {}", reply.between("set-cookie: ", ';')))
    }

    pub fn serve_to_stranger(self: &Arc<Self>) -> Client {
        let address = bydawn_console::start(self.options(), self.clone()).unwrap();
        Client { address, host: address.to_string(), headers: String::new() }
    }
}

/// Tries for a minute.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(Duration::from_millis(50));
    (0..1200).find_map(|_| attempt().or_else(|| (pause(), None).1)).expect("it happens within a minute")
}

#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    pub host: String,
    headers: String,
}

/// A whole reply, with its head.
pub struct Reply(pub String);

impl Client {
    pub fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self.clone() }
    }

    pub fn send(&self, method: &str, path: &str, form: &str) -> Reply {
        let (mut stream, mut reply) = (TcpStream::connect(self.address).unwrap(), Vec::new());
        let Self { host, headers, .. } = self;
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\n{headers}Content-Length: {}\r\n\r\n{form}",
            form.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        Reply(String::from_utf8_lossy(&reply).into_owned())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    /// Hands back a filled-in export.
    pub fn upload(&self, file_name: &str, content: &str) -> Reply {
        let part =
            |name: &str, value: &str| format!("--edge\r\nContent-Disposition: form-data; {name}\r\n\r\n{value}\r\n");
        let form = [
            part(r#"name="token""#, self.get("/").field("token")),
            part(&format!(r#"name="file"; filename="{file_name}""#), content),
            part(r#"name="reason""#, "Filled in"),
        ];
        let client = self.with("Content-Type: multipart/form-data; boundary=edge");
        client.send("POST", "/jobs/shop/corrections/upload", &(form.concat() + "--edge--\r\n"))
    }

    /// Sends a form as a page of the console would.
    pub fn post(&self, path: &str, form: &str) -> Reply {
        self.send("POST", path, &format!("token={}&{form}", self.get("/").field("token")))
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.0[9..12], status.to_string(), "{}", self.0);
        self
    }

    #[track_caller]
    pub fn has(self, text: &str) -> Self {
        assert!(self.0.contains(text), "no {text:?} in {}", self.0);
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.0.contains(text), "{text:?} in {}", self.0);
        self
    }

    pub fn between(&self, start: &str, end: char) -> &str {
        self.0
            .split_once(start)
            .and_then(|it| it.1.split(end).next())
            .unwrap_or_else(|| panic!("no {start} in {}", self.0))
    }

    /// The value of the first input of this name.
    pub fn field(&self, name: &str) -> &str {
        self.between(&format!(r#"name="{name}" value=""#), '"')
    }

    pub fn body(&self) -> &str {
        self.0.split_once("\r\n\r\n").unwrap().1
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(self.body()).unwrap()
    }
}
