//! A form with a file.

use std::time::Duration;

use axum::extract::Multipart;
use axum::extract::multipart::MultipartError;
use axum::http::StatusCode;
use tokio::time::timeout;

use super::error::{HttpError, HttpResult};
use super::params::Params;

/// It is held in memory.
pub const LARGEST_UPLOAD: usize = 16 << 20;
const TIME_TO_ARRIVE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct UploadedFile {
    pub name: String,
    pub content: Vec<u8>,
}

/// The form's other fields, and its file. Unless it `is_wanted`, it is read to its end and nothing is kept, since a
/// browser shows no answer that comes sooner.
pub async fn read_upload(form: Multipart, is_wanted: bool) -> HttpResult<(Params, UploadedFile)> {
    match timeout(TIME_TO_ARRIVE, read_fields(form, is_wanted)).await {
        Ok(Ok(read)) => Ok(read),
        Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            Err(HttpError::new(error.status(), format!("The file may have at most {} MB.", LARGEST_UPLOAD >> 20)))
        }
        Ok(Err(_)) => Err(HttpError::bad("The file did not arrive whole.")),
        Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "The file did not arrive in time.")),
    }
}

async fn read_fields(mut form: Multipart, is_wanted: bool) -> Result<(Params, UploadedFile), MultipartError> {
    let mut params = Params::default();
    let mut file = UploadedFile::default();
    while let Some(mut field) = form.next_field().await? {
        if !is_wanted {
            while field.chunk().await?.is_some() {}
        } else if let Some(name) = field.file_name() {
            file = UploadedFile { name: name.to_owned(), content: field.bytes().await?.into() };
        } else {
            params.0.push((field.name().unwrap_or_default().to_owned(), field.text().await?));
        }
    }
    Ok((params, file))
}
