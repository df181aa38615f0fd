//! A liveness probe for the cluster lab's mongod pods. Like the Percona operator's, it dials by the set's name, and so
//! waits for a primary.

use mongodb::Client;
use mongodb::bson::doc;

const URI: &str = "mongodb://127.0.0.1/?replicaSet=rs0&serverSelectionTimeoutMS=10000\
                   &tls=true&tlsCAFile=/keys/ca.crt&tlsCertificateKeyFile=/keys/identity.pem";

fn main() -> mongodb::error::Result<()> {
    salve_lab::block_on(async {
        Client::with_uri_str(URI).await?.database("admin").run_command(doc! {"ping": 1}).await.map(drop)
    })
}
