mod changes;
mod files;
mod ready;
mod rest;
mod resume;
mod settings;
#[cfg(unix)]
mod sftp;
mod sftp_password;
mod soap;
mod spyne;
mod support;
