mod changes;
mod ends;
mod files;
mod ready;
mod rest;
mod resume;
mod s3;
mod settings;
#[cfg(unix)]
mod sftp;
mod sftp_password;
mod soap;
mod spyne;
mod support;
