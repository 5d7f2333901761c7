//! What the masker hides, and what it leaves.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_core::{
    mask::{MASK, Masker},
    text::sha256_hex,
};

const TOKEN: &str = "T0KEN9f8e7d6c5b4aQz3Lm8Xw2Rv7Kp1";

fn knowing(values: Value) -> Masker {
    let mut masker = Masker::default();
    masker.learn_secret(&json!({"metadata": {"name": "shop-credentials"}, "stringData": values}));
    masker
}

#[track_caller]
fn assert_masked(masker: &Masker, copy: &str) {
    assert_eq!(masker.mask(&format!("sent <{copy}> today")), format!("sent <{MASK}> today"), "{copy}");
}

#[track_caller]
fn assert_kept(masker: &Masker, text: &str) {
    assert_eq!(masker.mask(text), text);
}

fn percent_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[test]
fn a_value_is_masked_in_each_spelling() {
    let value = "p@ss <\"wörd\"> ~~~?🚀";
    let masker = knowing(json!({"a": format!("{value}\n")}));
    let bytes = format!("{:?}", value.as_bytes());
    for copy in [
        value,
        &value.replace(' ', "\n    "),
        &json_escaped(value),
        &json_escaped(&json_escaped(value)),
        r#"p@ss \u003c\"w\u00f6rd\"\u003e ~~~?\ud83d\ude80"#,
        r#"p@ss <\"w\u00f6rd\"> ~~~?\U0001f680"#,
        &value.escape_default().to_string(),
        &value.as_bytes().escape_ascii().to_string(),
        &percent_encoded(value),
        &percent_encoded(&percent_encoded(value)),
        "p@ss%20%3c%22w%c3%b6rd%22%3e%20~~~%3f%f0%9f%9a%80",
        "p@ss &lt;&#34;wörd&quot;&gt; ~~~?&#x1F680;",
        &hex::encode(value),
        &hex::encode_upper(value),
        &bytes[1..bytes.len() - 1],
        &value.bytes().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "),
        &BASE64_STANDARD.encode(BASE64_STANDARD.encode(value)),
        &BASE64_STANDARD.encode(json!({"a": value}).to_string()),
    ] {
        assert_masked(&masker, copy);
    }
    for user in ["", "a:", "ab:", "abc:"] {
        let login = format!("{user}{value}\n");
        assert_masked(&masker, &BASE64_STANDARD.encode(&login));
        assert_masked(&masker, &BASE64_URL_SAFE_NO_PAD.encode(&login));
        assert_masked(&masker, &percent_encoded(&BASE64_STANDARD.encode(&login)));
    }
    let long = BASE64_STANDARD.encode(format!("{} {value}", "x".repeat(40)));
    assert_masked(&masker, &format!("{}\n{}", &long[..64], &long[64..]));
}

#[test]
fn bytes_that_are_not_text_are_masked() {
    let key = [0xff, 0x00, 0x9c, 0x41, 0xe2, 0x07, 0x80, 0x33, 0xfe];
    let mut masker = Masker::default();
    masker.learn_secret(&json!({"data": {"key": BASE64_STANDARD.encode(key)}}));
    for copy in [BASE64_STANDARD.encode(key), hex::encode(key), String::from_utf8_lossy(&key).into_owned()] {
        assert_masked(&masker, &copy);
    }
}

#[test]
fn the_parts_of_a_value_are_masked_by_themselves() {
    let docker = json!({"auths": {"r.example": {"auth": BASE64_STANDARD.encode("robot:swordfish")}}}).to_string();
    for (value, part) in [
        ("https://chat.example/hooks/42/s3cr3t-path?wait=true", "s3cr3t-path"),
        ("https://notify.example/privatetopic", "/privatetopic"),
        ("https://store.example/a?sv=1&sig=abc%2Fdef%3D", "abc/def="),
        ("https://ghp-token-1@git.example/a.git", "ghp-token-1"),
        ("postgres://shop:p%40ss#word@db:5432/shop", "p@ss#word"),
        ("shop:swordfish@tcp(db:3306)/shop", "swordfish"),
        ("Server=db;User Id=shop;Password=swordfish;", "swordfish"),
        ("host=db password=swordfish sslmode=require", "swordfish"),
        ("[default]\naws_secret_access_key = two words\n", "two words"),
        ("export A=1\r\nexport DB_PASSWORD='swordfish'\r\n", "swordfish"),
        ("users:\n- user:\n    token: swordfish\n", "swordfish"),
        (r#"{"a": [{"b": "hunter2-0123"}]}"#, "hunter2-0123"),
        (r#"{"private_key": "first-line\nsecond-line\n"}"#, "second-line"),
        ("first-line\n  second  line\n", "second line"),
        ("Bearer swordfish", "swordfish"),
        (&docker, "swordfish"),
        (TOKEN, &TOKEN[..14]),
        (TOKEN, &TOKEN[5..29]),
    ] {
        assert_masked(&knowing(json!({"value": value})), part);
    }
}

#[test]
fn ordinary_words_and_the_secrets_own_name_stay() {
    let masker = knowing(json!({
        "username": "admin", "database": "production", "port": "5432", "tls": "true", "tier": "web", "owner": "shop-credentials",
        "password": "pinn", "url": "postgres://reader:swordfish@db.default.svc.cluster.local:5432/inventory?sslmode=require",
        "key.json": r#"{"type": "service_account", "colour": "turquoise", "token_uri": "https://auth.example/token"}"#,
        "token": format!("windlass-pat-{TOKEN}"),
    }));
    assert_kept(&masker, "admin must approve production on port 5432: true for web, which is spinning");
    assert_kept(&masker, "Secret default/shop-credentials: reader cannot reach db.default.svc.cluster.local:5432");
    assert_kept(&masker, "windlass-pat-rotation will require a turquoise service_account and a token for inventory");
    assert_masked(&masker, "pinn");
}

#[test]
fn a_short_value_is_masked_where_the_api_server_echoes_it() {
    let mut masker = Masker::default();
    masker.learn_secret(&json!({"data": {"a": BASE64_STANDARD.encode("hunter\"2\n"), "b": "a2V5", "c": 1234}}));
    assert_eq!(
        masker.mask(r#"key aHVudGVyIjIK hunter"2 "key" {Value:1234} 1234"#),
        format!("key {MASK} {MASK} {MASK} {{{MASK} 1234")
    );
}

#[test]
fn the_last_applied_configuration_teaches_earlier_values() {
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": r#"{"stringData":{"a":"earlier-1"}}"#});
    let mut masker = Masker::default();
    masker.learn_secret(&json!({"metadata": {"annotations": annotations}}));
    assert_masked(&masker, "earlier-1");
}

#[test]
fn only_the_credentials_of_a_public_document_are_learnt() {
    let mut masker = Masker::default();
    masker.learn_credentials(&json!({
        "vault": {"client_token": "hvs.first", "url": "https://me:swordfish@vault.example/v1/issuers?api_key=abcd&page=first-of-2"},
        "hook": format!("https://chat.example/hooks/{TOKEN}"), "topologyKey": "kubernetes.io/hostname", "pullSecret": "team-registry",
        "webhookSecret": "whsec_4f9a2c7e", "signingKey": "correct horse", "labelKey": "node.k8s.io/pool",
    }));
    for credential in ["hvs.first", "swordfish", "abcd", TOKEN, "whsec_4f9a2c7e", "correct horse"] {
        assert_masked(&masker, credential);
    }
    assert_kept(&masker, "https://vault.example/v1/issuers?page=first-of-2 kubernetes.io/hostname team-registry");
    assert_kept(&masker, "node.k8s.io/pool");
}

/// At a cost of values times messages, or of a value's length times a text's, this would run for hours.
#[test]
fn many_values_and_long_values_are_cheap() {
    let mut masker = Masker::default();
    for number in 0..3000u32 {
        let value = format!("one-shared-start-{}", sha256_hex(&number.to_be_bytes()));
        masker.learn(&value);
        assert_masked(&masker, &value);
    }
    masker.learn(&format!("{}b", "-".repeat(50_000)));
    masker.learn(&"http://a/?b=".repeat(500));
    assert_masked(&masker, &"-".repeat(50_000));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_stack_of_two_encodings_hides_a_value(value in "[a-z][ -~é\n]{6,90}[0-9]", layers in [0..5usize, 0..5usize]) {
        let encodings: [fn(&str) -> String; 5] =
            [str::to_owned, json_escaped, percent_encoded, |text| BASE64_STANDARD.encode(text), |text| hex::encode(text)];
        let copy = encodings[layers[1]](&encodings[layers[0]](&value));
        let masked = knowing(json!({"a": value})).mask(&format!("« {copy} »"));
        prop_assert_eq!(masked, format!("« {MASK} »"));
    }

    #[test]
    fn any_text_can_be_learnt_and_masked(value in r#"[a-f0-9xuU\\%&#;:=@/?{}" é\n]{0,60}"#, text in r#"[a-f0-9xuU\\%&#;{} é\n]{0,60}"#) {
        let mut masker = Masker::default();
        masker.learn(&format!("https://{value}z"));
        let masked = masker.mask(&format!("{text} https://{value}z"));
        prop_assert!(masked.ends_with(MASK), "{}", masked);
    }
}
