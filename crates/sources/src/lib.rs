//! Where bydawn fetches feeds: files, SFTP and web services.
