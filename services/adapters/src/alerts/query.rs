//! A policy's `unhealthyAlerts` and `alertSource`.

use salve_proto::kinds::{AlertSource, UnhealthyAlert};
use salve_proto::wire::alerts::{Query, Rule, Server};
use url::Url;

use crate::hooks::address::web_address;
use crate::policy::steps::object_name;
use crate::strict::Invalid;

const NAME_BYTES_MAX: usize = 200;

pub(crate) fn of(alerts: &[UnhealthyAlert], source: Option<&AlertSource>) -> Result<Option<Query>, Invalid> {
    let source = match (alerts, source) {
        ([], None) => return Ok(None),
        ([], Some(_)) => return Err(Invalid::new("spec.alertSource", "this needs unhealthyAlerts")),
        (_, None) => {
            return Err(Invalid::new(
                "spec.alertSource",
                "unhealthyAlerts needs it, such as {prometheus: URL}",
            ));
        }
        (_, Some(source)) => source,
    };
    let (server, field, url) = match (&source.prometheus, &source.alertmanager) {
        (Some(url), None) => (Server::Prometheus, "spec.alertSource.prometheus", url),
        (None, Some(url)) => (Server::Alertmanager, "spec.alertSource.alertmanager", url),
        _ => return Err(Invalid::new("spec.alertSource", "give exactly one of prometheus and alertmanager")),
    };
    let url = web_address(url).map_err(|cause| Invalid::new(field, format!("it {cause}")))?;
    if url.query().is_some()
        || ["/api/v1", "/api/v2"]
            .iter()
            .any(|route| url.path().contains(route) && !url.path().contains("/proxy"))
    {
        return Err(Invalid::new(field, "give the server alone, without /api/v1, /api/v2 or a query"));
    }
    let secret = source
        .secret_name
        .as_ref()
        .map(|name| object_name("spec.alertSource.secretName", name))
        .transpose()?;
    let mut rules: Vec<Rule> = Vec::new();
    for (index, alert) in alerts.iter().enumerate() {
        let field = format!("spec.unhealthyAlerts[{index}]");
        if rules.iter().any(|earlier| earlier.name == alert.name) {
            return Err(Invalid::new(format!("{field}.name"), format!("{} is named twice", alert.name)));
        }
        rules.push(rule(alert, &field)?);
    }
    Ok(Some(Query { server, url: url.into(), secret, rules }))
}

fn rule(alert: &UnhealthyAlert, field: &str) -> Result<Rule, Invalid> {
    let label = alert.node_label.as_deref().unwrap_or("node");
    // Alertmanager takes the names in a regular expression, where other signs would have a meaning.
    let is_plain = |text: &str| {
        (1..=NAME_BYTES_MAX).contains(&text.len())
            && text.trim() == text
            && text.chars().all(|letter| letter.is_alphanumeric() || "_:.- ".contains(letter))
    };
    match [("name", alert.name.as_str()), ("nodeLabel", label)].into_iter().find(|(_, text)| !is_plain(text))
    {
        Some((part, text)) => Err(Invalid::new(
            format!("{field}.{part}"),
            format!("{text:?} is not a plain name; use letters, digits, spaces and _:.-"),
        )),
        None => Ok(Rule {
            name: alert.name.as_str().into(),
            node_label: label.into(),
            timeout: alert.timeout.span(),
        }),
    }
}

/// Prometheus is asked for the rules, since its list of alerts is also empty for a rule that is misspelt, fails, or
/// has not run since a restart.
pub(super) fn address(query: &Query) -> Result<Url, String> {
    let mut url = web_address(&query.url).map_err(|cause| format!("its URL {cause}"))?;
    let names = Vec::from_iter(query.rules.iter().map(|rule| rule.name.as_str()));
    let (route, pairs) = match query.server {
        Server::Prometheus => {
            ("api/v1/rules", Vec::from_iter(names.iter().map(|name| ("rule_name[]", name.to_string()))))
        }
        Server::Alertmanager => {
            ("api/v2/alerts", vec![("filter", format!("alertname=~\"{}\"", names.join("|")))])
        }
    };
    url.set_path(&format!("{}/{route}", url.path().trim_end_matches('/')));
    url.query_pairs_mut().extend_pairs(pairs);
    Ok(url)
}
