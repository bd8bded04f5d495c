use bydawn_core::ErrorKind;
use serde_json::json;

use super::*;

fn redirect(status: u16, to: &str) -> Reply {
    Reply::status(status).header("location", to)
}

#[test]
fn each_kind_of_auth_sends_its_header() {
    for (auth, name, value) in [
        ("type = 'basic', user = 'me', password = 'p@ss'", "authorization", "Basic bWU6cEBzcw=="),
        ("type = 'bearer', token = 'abc'", "authorization", "Bearer abc"),
        ("type = 'header', name = 'X-Key', value = 'abc'", "x-key", "abc"),
    ] {
        let server = Server::scripted([ok()]);
        get(&client(&server, &format!("auth = {{ {auth} }}")), &server).unwrap();
        assert_eq!(server.requests()[0].header(name), Some(value));
    }
}

#[test]
fn credentials_stay_with_their_origin() {
    let other = Server::scripted([ok()]);
    let home = Server::scripted([redirect(302, "/moved"), redirect(307, &other.url("/file"))]);
    let client = client(&home, "auth = { type = 'bearer', token = 'abc' }\nheaders = { X-Key = 'k' }");
    assert_eq!(send(&client, &cx(), &Request::get(url(&home)).header("x-own", "o")).unwrap(), "hello");
    get(&client, &other).unwrap();
    let carried = |server: &Server| -> Vec<_> {
        let count = |sent: &bydawn_testkit::http::Request| {
            ["authorization", "x-key", "x-own"].map(|h| sent.header(h).is_some())
        };
        server.requests().iter().map(count).collect()
    };
    assert_eq!((carried(&home), carried(&other)), (vec![[true; 3]; 2], vec![[false; 3]; 2]));
}

#[test]
fn a_body_goes_to_no_other_origin_and_a_post_never_becomes_a_get() {
    let other = Server::scripted([ok()]);
    for reply in [redirect(307, &other.url("/s3cret")), redirect(302, "/login")] {
        let home = Server::scripted([reply]);
        let error = send(&client(&home, ""), &cx(), &Request::post(url(&home)).form(&[("a", "b")])).unwrap_err();
        assert_eq!((error.kind(), home.requests().len(), other.requests().len()), (ErrorKind::Lasting, 1, 0));
        assert!(!error.to_string().contains("s3cret"), "{error}");
    }
}

#[test]
fn a_circle_of_redirects_ends() {
    let server = Server::scripted([redirect(302, "/again")]);
    assert!(get(&client(&server, ""), &server).unwrap_err().message().ends_with("more than 10 times"));
}

fn issuer(lifetime: u32) -> Server {
    Server::start(move |request| match request.form("client_secret").as_deref() {
        Some("a&b=c") => {
            Reply::json(200, &json!({"access_token": format!("t{}", request.number), "expires_in": lifetime}))
        }
        _ => Reply::json(400, &json!({"error": "invalid_client"})),
    })
}

fn oauth(service: &Server, issuer: &Server, secret: &str) -> Client {
    let token_url = issuer.url("/token");
    let auth = format!("type = 'client_credentials', token_url = '{token_url}', client_id = 'id'");
    client(service, &format!("auth = {{ {auth}, client_secret = '{secret}' }}"))
}

fn tokens_sent(service: &Server) -> Vec<String> {
    service.requests().iter().map(|request| request.header("authorization").unwrap().replace("Bearer ", "")).collect()
}

#[test]
fn threads_share_one_login() {
    let (issuer, service) = (issuer(3600), Server::scripted([ok()]));
    let client = oauth(&service, &issuer, "a&b=c");
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| get(&client, &service).unwrap()))));
    assert_eq!(tokens_sent(&service), ["t1"; 4]);
}

#[test]
fn a_lapsed_token_is_renewed_before_use() {
    let (issuer, service) = (issuer(0), Server::scripted([ok()]));
    let client = oauth(&service, &issuer, "a&b=c");
    (0..2).for_each(|_| drop(get(&client, &service).unwrap()));
    assert_eq!(tokens_sent(&service), ["t1", "t2"]);
}

#[test]
fn a_refused_token_gets_one_new_login() {
    let (issuer, service) = (issuer(3600), Server::scripted([Reply::status(401), ok(), Reply::status(401)]));
    let client = oauth(&service, &issuer, "a&b=c");
    assert_eq!(get(&client, &service).unwrap(), "hello");
    assert_eq!(get(&client, &service).unwrap_err().kind(), ErrorKind::Lasting);
    assert_eq!(tokens_sent(&service), ["t1", "t2", "t2", "t3"]);
}

#[test]
fn a_wrong_secret_is_tried_once() {
    let (issuer, service) = (issuer(3600), Server::scripted([ok()]));
    let client = oauth(&service, &issuer, "wrong");
    for _ in 0..2 {
        assert!(get(&client, &service).unwrap_err().message().ends_with("400 Bad Request: invalid_client"));
    }
    assert_eq!((issuer.requests().len(), service.requests().len()), (1, 0));
}
