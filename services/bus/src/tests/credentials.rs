//! Logins by a `.creds` file, on the newest server in operator mode.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use nkeys::KeyPair;
use salve_lab::{Nats, Value, json, scratch, write_file};

use super::{batch, soon, take};
use crate::{Bus, NatsOptions};

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = json!(2);
    let claims = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": "lab", "nats": nats});
    let signed = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims]
        .map(|part| BASE64.encode(part.to_string()))
        .join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let token = jwt(account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap())
}

#[tokio::test]
async fn a_creds_file_logs_in_and_a_stranger_s_is_an_error() {
    let (operator, system, account) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let config = format!(
        "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {}: {:?}, {}: {:?} }}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
        system.public_key(),
        jwt(
            &operator,
            &system,
            json!({"type": "account", "limits": {"subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1}})
        ),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "limits": limits})),
    );
    let (nats, folder) = (Nats::builder().nodes(1).config(&config).start(), scratch());
    let connect = async |account, cluster: Option<&str>| {
        let credentials = Some(write_file(&folder, &format!("{cluster:?}.creds"), credentials(account)));
        soon(Bus::connect(NatsOptions {
            url: nats.url(),
            credentials,
            cluster: cluster.map(Into::into),
            ..Default::default()
        }))
        .await
    };
    let hub = soon(connect(&account, None).await.unwrap().hub()).await.unwrap();
    soon(connect(&account, Some("eu")).await.unwrap().link("eu").unwrap().publish_events(&batch(3)))
        .await
        .unwrap();
    assert_eq!(take(&mut hub.inbox(1).await.unwrap()).await, ("eu".into(), 3));

    let stranger = KeyPair::new_account();
    let refusal = connect(&stranger, Some("us")).await.err().unwrap().to_string();
    assert!(refusal.contains("authorization violation"), "{refusal}");
}
