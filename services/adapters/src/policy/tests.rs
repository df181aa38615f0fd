use std::path::Path;

use salve_proto::Span;
use salve_proto::wire::hooks::{Hook, Job, Redfish, Webhook};
use salve_proto::wire::machines::{Gate, Policy, Remedy};
use salve_proto::wire::{Amount, Body, BudgetLimit, Playbook, Requirement, Rounding};

use crate::input::{self, Document};
use crate::{Severity, check, policies};

const OPENSHIFT: &str = "machine.openshift.io/v1beta1 MachineHealthCheck";
const LEGACY: &str = "healthchecking.openshift.io/v1alpha1 MachineHealthCheck";
const BUDGET: &str = "healthchecking.openshift.io/v1alpha1 MachineDisruptionBudget";
const CAPI_1: &str = "cluster.x-k8s.io/v1beta1 MachineHealthCheck";
const CAPI_2: &str = "cluster.x-k8s.io/v1beta2 MachineHealthCheck";
const NHC: &str = "remediation.medik8s.io/v1alpha1 NodeHealthCheck";
const OWN: &str = "salve.dev/v1alpha1 RemediationPolicy";

const READY: &str = "selector: {}\nunhealthyConditions: [{type: Ready, status: 'False', timeout: 300s}]";
const CLUSTER: &str = "clusterName: c\nselector: {matchLabels: {a: b}}";
const TEMPLATE: &str = "{apiVersion: x.io/v1, kind: RebootTemplate, namespace: n, name: t}";

/// `spec` starts on line 5.
fn documents(kind: &str, spec: &str) -> Vec<Document> {
    let (version, kind) = kind.split_once(' ').unwrap();
    let spec = spec.replace('\n', "\n  ");
    let text = format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: p}}\nspec:\n  {spec}\n");
    input::parse("f", text.as_bytes()).unwrap()
}

fn body(kind: &str, spec: &str) -> Body {
    policies(&documents(kind, spec)).unwrap().remove(0).body
}

fn policy(kind: &str, spec: &str) -> Policy {
    let Body::MachinePolicy(policy) = body(kind, spec) else { panic!("not a machine policy") };
    *policy
}

fn refusal(kind: &str, spec: &str) -> String {
    policies(&documents(kind, spec)).unwrap_err().to_string()
}

fn percent(share: u32, rounding: Rounding) -> Gate {
    Gate::MaxUnhealthy(Amount::Percent(share, rounding))
}

#[test]
fn each_family_keeps_its_own_defaults() {
    let openshift = policy(OPENSHIFT, READY);
    assert_eq!(openshift.gate, percent(100, Rounding::Down));
    assert_eq!(openshift.startup_timeout, Some(Span::minutes(10)));
    assert_eq!(openshift.control_plane[0].remedy, Remedy::Replace);
    assert_eq!(policy(OPENSHIFT, &format!("{READY}\nnodeStartupTimeout: 0")).startup_timeout, None);
    assert_eq!(policy(LEGACY, READY).control_plane, []);

    let capi = policy(CAPI_2, CLUSTER);
    assert_eq!((capi.node_rules.len(), capi.startup_timeout), (0, Some(Span::minutes(10))));
    assert_eq!(capi.selector.0[1], Requirement::equals("cluster.x-k8s.io/cluster-name", "c"));

    let nodes = policy(NHC, &format!("selector: {{}}\nmaxUnhealthy: 40%\nremediationTemplate: {TEMPLATE}"));
    assert_eq!(nodes.gate, percent(40, Rounding::Up));
    assert_eq!(nodes.node_rules.iter().map(|rule| rule.timeout).collect::<Vec<_>>(), [Span::minutes(5); 2]);

    let own = policy(OWN, "selector: {}\nsteps: [{action: replace}]");
    assert_eq!((own.gate, own.control_plane), (percent(40, Rounding::Down), vec![]));
}

#[test]
fn a_blank_that_would_lift_a_limit_is_refused() {
    let steps = "steps: [{action: replace}]";
    for (kind, spec, field) in [
        (OPENSHIFT, format!("{READY}\nmaxUnhealthy:"), "spec.maxUnhealthy"),
        (OWN, format!("selector: {{matchLabels: }}\n{steps}"), "spec.selector.matchLabels"),
        (OWN, format!("selector: {{}}\nmode: ~\n{steps}"), "spec.mode"),
        (CAPI_2, format!("{CLUSTER}\nremediation: {{triggerIf: }}"), "spec.remediation.triggerIf"),
    ] {
        assert!(refusal(kind, &spec).contains(&format!("{field}: is blank")), "{field}");
    }
    let either = "selector: {matchLabels: {mode: }, matchExpressions: }\nminHealthy:\nmaxUnhealthy: 40%";
    let nodes = policy(NHC, &format!("{either}\nremediationTemplate: {TEMPLATE}"));
    assert_eq!(nodes.gate, percent(40, Rounding::Up));
}

#[test]
fn a_name_that_no_cluster_can_have_is_refused() {
    let spec = |name| format!("selector: {{}}\nsteps: [{{action: replace}}]\nclusters: [{name}]");
    assert_eq!(policy(OWN, &spec("eu-1_a")).clusters, ["eu-1_a"]);
    assert!(refusal(OWN, &spec("eu.1")).contains("spec.clusters: \"eu.1\" cannot name a cluster"));
}

#[test]
fn a_quoted_limit_is_a_count_except_in_the_form_of_2019() {
    let gate = |kind, limit| policy(kind, &format!("{READY}\nmaxUnhealthy: {limit}")).gate;
    for limit in ["2", "'2'", "2.0"] {
        assert_eq!(gate(OPENSHIFT, limit), Gate::MaxUnhealthy(Amount::Count(2)));
    }
    assert_eq!(gate(OPENSHIFT, "-1"), Gate::MaxUnhealthy(Amount::Count(0)));
    assert_eq!(gate(LEGACY, "2"), Gate::MaxUnhealthy(Amount::Count(2)));
    assert_eq!(gate(LEGACY, "'2'"), percent(2, Rounding::Down));
    let warned = check(&documents(LEGACY, &format!("{READY}\nmaxUnhealthy: '2'"))).problems;
    assert_eq!((warned[0].severity, warned[0].line), (Severity::Warning, Some(7)));
}

#[test]
fn both_versions_of_cluster_api_mean_the_same_however_they_are_quoted() {
    let older = "nodeStartupTimeout: 0.5m\nmaxUnhealthy: 40%\nunhealthyRange: '[3-5]'\n\
        unhealthyConditions: [{type: Ready, status: False, timeout: 4m60s}]";
    let newer = "remediation: {triggerIf: {unhealthyInRange: [3-5]}}\nchecks: {nodeStartupTimeoutSeconds: '30', \
        unhealthyNodeConditions: [{type: Ready, status: 'False', timeoutSeconds: 300}]}";
    let read = policy(CAPI_1, &format!("{CLUSTER}\n{older}"));
    assert_eq!(read.gate, Gate::UnhealthyInRange(3, 5));
    assert_eq!(read, policy(CAPI_2, &format!("{CLUSTER}\n{newer}")));
}

#[test]
fn a_misspelt_field_is_an_error_with_its_line_and_the_nearest_name() {
    assert_eq!(
        refusal(OPENSHIFT, &format!("{READY}\nmaxUnhealty: 40%")),
        "f:7: MachineHealthCheck p: spec.maxUnhealty: unknown field; the nearest valid name is `maxUnhealthy`"
    );
    let cases = [
        (CAPI_2, format!("{CLUSTER}\nremediation: {{triggerif: {{}}}}"), "`triggerIf`"),
        (OWN, "selector: {matchLabel: {a: b}}\nsteps: []".to_owned(), "`matchLabels`"),
        (OWN, "selector: {}\nsteps: [{action: rebot}]".to_owned(), "`reboot`"),
        ("salve.dev/v1alpha1 RemediatonPolicy", READY.to_owned(), "`RemediationPolicy`"),
        ("machine.openshift.io/v1beta1 MachineHealthcheck", READY.to_owned(), "`MachineHealthCheck`"),
        ("machine.opensift.io/v1beta1 MachineHealthCheck", READY.to_owned(), "machine.openshift.io"),
        ("cluster.x-k8s.io/v1alpha4 MachineHealthCheck", CLUSTER.to_owned(), "v1beta2 and v1beta1"),
    ];
    for (kind, spec, hint) in cases {
        assert!(refusal(kind, &spec).contains(hint), "{}", refusal(kind, &spec));
    }
}

#[test]
fn a_field_that_slipped_out_of_spec_is_an_error() {
    let mut documents = documents(OPENSHIFT, READY);
    documents[0].value["maxUnhealthy"] = 1.into();
    assert_eq!(policies(&documents).unwrap_err().field, "maxUnhealthy");
}

#[test]
fn values_that_cannot_be_meant_are_refused_at_their_field() {
    let freeze = "salve.dev/v1alpha1 FreezeWindow";
    let ladder = |steps| format!("selector: {{}}\nsteps: [{steps}]");
    let cases = [
        (OPENSHIFT, format!("{READY}\nmaxUnhealthy: half"), "spec.maxUnhealthy"),
        (OPENSHIFT, READY.replace("300s", ""), "spec.unhealthyConditions[0].timeout"),
        (OPENSHIFT, "unhealthyConditions: []".to_owned(), "spec.unhealthyConditions"),
        (OPENSHIFT, String::new(), "spec"),
        (BUDGET, "selector: {}\nminAvailable:".to_owned(), "spec.minAvailable"),
        (OPENSHIFT, format!("{READY}\nnodeStartupTimeout: 600"), "spec.nodeStartupTimeout"),
        (
            OPENSHIFT,
            READY.replace("{}", "{matchExpressions: [{key: a, operator: In}]}"),
            "spec.selector.matchExpressions[0].values",
        ),
        (OPENSHIFT, READY.replace("selector: {}", "selector:"), "spec.selector"),
        (
            OPENSHIFT,
            READY.replace("{}", "{matchLabels: {a.b/c: 'workers '}}"),
            "spec.selector.matchLabels.a.b/c",
        ),
        (CAPI_1, format!("{CLUSTER}\nunhealthyRange: '3 to 5'"), "spec.unhealthyRange"),
        (CAPI_2, "clusterName: c\nselector: {}".to_owned(), "spec.selector"),
        (
            NHC,
            format!("selector: {{}}\nminHealthy: 1\nmaxUnhealthy: 1\nremediationTemplate: {TEMPLATE}"),
            "spec",
        ),
        (OWN, ladder("{action: replace}, {action: reboot}"), "spec.steps[1]"),
        (OWN, ladder("{action: remediate}"), "spec.steps[0].template"),
        (OWN, ladder("{action: replace, deleteNode: true}, {action: reboot}"), "spec.steps[1]"),
        (OWN, ladder("{action: reboot, deleteNode: true}"), "spec.steps[0].deleteNode"),
        (OWN, ladder("{action: fence}"), "spec.steps[0]"),
        (OWN, ladder("{action: fence, job: {fromCronJob: a}, redfish: {secretName: b}}"), "spec.steps[0]"),
        (OWN, ladder("{action: run, redfish: {secretName: b}}"), "spec.steps[0].redfish"),
        (OWN, ladder("{action: drain, job: {fromCronJob: a}}"), "spec.steps[0].job"),
        (OWN, ladder("{action: run, job: {fromCronJob: other/a}}"), "spec.steps[0].job.fromCronJob"),
        (OWN, ladder("{action: fence, redfish: {secretName: ''}}"), "spec.steps[0].redfish.secretName"),
        (OWN, ladder("{action: run, webhook: {url: a.example/b}}"), "spec.steps[0].webhook.url"),
        (OWN, ladder("{action: run, webhook: {url: 'ftp://a.example'}}"), "spec.steps[0].webhook.url"),
        (
            OWN,
            ladder("{action: run, webhook: {url: 'http://a.example/{node}'}}"),
            "spec.steps[0].webhook.url",
        ),
        (OWN, ladder("{action: reboot}") + "\nignoreNewMachines: true", "spec.ignoreNewMachines"),
        (freeze, "timeZone: Europe/Berlinn".to_owned(), "spec.timeZone"),
        (freeze, "weekly: [{from: '18:00', to: '25:00'}]".to_owned(), "spec.weekly[0].to"),
        (freeze, "start: 2026-03-01".to_owned(), "spec.start"),
    ];
    for (kind, spec, field) in cases {
        assert_eq!(policies(&documents(kind, &spec)).unwrap_err().field, field, "{spec}");
    }
}

/// The policy is accepted, with this one warning.
#[track_caller]
fn doubted(kind: &str, spec: &str, field: &str, words: &str) -> Body {
    let problems = check(&documents(kind, spec)).problems;
    let [warning] = problems.as_slice() else { panic!("{problems:?}") };
    assert_eq!((warning.severity, warning.field.as_str()), (Severity::Warning, field));
    assert!(warning.message.contains(words), "{warning}");
    body(kind, spec)
}

#[track_caller]
fn doubted_policy(kind: &str, spec: &str, field: &str, words: &str) -> Policy {
    let Body::MachinePolicy(policy) = doubted(kind, spec, field, words) else {
        panic!("not a machine policy")
    };
    *policy
}

#[test]
fn a_status_that_never_matches_is_accepted_by_every_stock_family() {
    let (never, list) = ("type: Never, status: NoSuchStatus", "spec.unhealthyConditions");
    let listed = format!("unhealthyConditions: [{{{never}, timeout: 0s}}]");
    let nodes = format!("selector: {{}}\nminHealthy: 1\nremediationTemplate: {TEMPLATE}");
    for (kind, spec, list) in [
        (OPENSHIFT, format!("selector: {{}}\n{listed}"), list),
        (LEGACY, format!("selector: {{}}\n{listed}"), list),
        (CAPI_1, format!("{CLUSTER}\n{listed}"), list),
        (NHC, format!("{nodes}\n{}", listed.replace("timeout", "duration")), list),
        (
            CAPI_2,
            format!("{CLUSTER}\nchecks: {{unhealthyNodeConditions: [{{{never}, timeoutSeconds: 0}}]}}"),
            "spec.checks.unhealthyNodeConditions",
        ),
    ] {
        assert_eq!(doubted_policy(kind, &spec, &format!("{list}[0].status"), "never matches").node_rules, []);
    }
}

#[test]
fn a_condition_that_is_surely_a_slip_gets_a_warning() {
    let own = format!("{READY}\nsteps: [{{action: replace}}]");
    for (kind, spec) in [(OPENSHIFT, READY), (OWN, &own)] {
        for (right, wrong, field, words) in [
            ("Ready", "READY", "type", "`READY` never matches; `Ready`"),
            ("Ready", "DiskPresure", "type", "`DiskPressure`"),
            ("Ready", "NotReady", "type", "`Ready` False or Unknown"),
            ("'False'", "'True'", "status", "every healthy Node"),
            ("'False'", "'false'", "status", "reads this as `False`"),
        ] {
            doubted(
                kind,
                &spec.replace(right, wrong),
                &format!("spec.unhealthyConditions[0].{field}"),
                words,
            );
        }
        for (right, also_right) in [("Ready", "GpuReady"), ("'False'", "False")] {
            assert_eq!(check(&documents(kind, &spec.replace(right, also_right))).problems, []);
        }
    }
}

#[test]
fn what_a_stock_crd_lets_be_absent_may_be() {
    let unselective = READY.replace("selector: {}\n", "");
    assert_eq!(doubted_policy(OPENSHIFT, &unselective, "spec.selector", "every Machine").selector.0, []);
    assert_eq!(
        doubted_policy(OPENSHIFT, "selector: {}", "spec.unhealthyConditions", "no Node").node_rules,
        []
    );
    let (untimed, field) = (READY.replace(", timeout: 300s", ""), "spec.unhealthyConditions[0].timeout");
    assert_eq!(doubted_policy(OPENSHIFT, &untimed, field, "at once").node_rules[0].timeout, Span::ZERO);

    let nodes = format!("minHealthy: 1\nremediationTemplate: {TEMPLATE}");
    assert_eq!(doubted_policy(NHC, &nodes, "spec.selector", "every Node").selector.0, []);
    let unplaced = format!("selector: {{}}\n{}", nodes.replace("namespace: n, ", ""));
    let read = doubted_policy(NHC, &unplaced, "spec.remediationTemplate.namespace", "cluster-scoped");
    assert!(matches!(&read.workers[0].remedy, Remedy::External(template) if template.namespace.is_empty()));
}

#[test]
fn a_limit_that_a_stock_crd_accepts_means_what_it_does_there() {
    let gate =
        |line: &str, field, words| doubted_policy(CAPI_1, &format!("{CLUSTER}\n{line}"), field, words).gate;
    assert_eq!(gate("maxUnhealthy: 140%", "spec.maxUnhealthy", "100%"), percent(100, Rounding::Down));
    assert_eq!(gate("maxUnhealthy: -1", "spec.maxUnhealthy", "as 0"), Gate::MaxUnhealthy(Amount::Count(0)));
    assert_eq!(
        gate("unhealthyRange: '[5-3]'", "spec.unhealthyRange", "lowest"),
        Gate::UnhealthyInRange(5, 3)
    );
    let strategy = format!("{READY}\nremediationStrategy: restart");
    let read = doubted_policy(LEGACY, &strategy, "spec.remediationStrategy", "deleted");
    assert_eq!(read.workers[0].remedy, Remedy::Replace);

    for (limits, field, meant) in [
        (
            "minAvailable: 3\nmaxUnavailable: 1",
            "spec.minAvailable",
            BudgetLimit::MaxUnavailable(Amount::Count(1)),
        ),
        ("", "spec", BudgetLimit::MinAvailable(Amount::Count(0))),
    ] {
        let read = doubted(BUDGET, &format!("selector: {{}}\n{limits}"), field, "maxUnavailable");
        assert!(matches!(read, Body::Budget(budget) if budget.limit == meant));
    }
}

#[test]
fn only_a_clusters_own_node_health_check_can_be_disabled() {
    let mut saved = documents(NHC, &format!("selector: {{}}\nremediationTemplate: {TEMPLATE}"));
    let is_disabled = |body: Body| matches!(body, Body::MachinePolicy(policy) if policy.disabled);
    let live = |check: &serde_json::Value| {
        is_disabled(crate::Watched::of(check).unwrap().project(check).unwrap().body)
    };
    assert!(!live(&saved[0].value));
    saved[0].value["status"]["phase"] = "Disabled".into();
    assert!(live(&saved[0].value));
    assert!(!is_disabled(policies(&saved).unwrap().remove(0).body));
}

#[test]
fn the_steps_that_finish_a_repair_keep_their_options() {
    let spec = "targets: Machines\nselector: {}\nhealthyDelay: 2m\nignoreNewMachines: true\nsteps:
- {action: run, webhook: {url: 'https://a.example/fix'}}
- {action: fence, redfish: {secretName: bmc, staysOff: true}}
- {action: fence, job: {fromCronJob: pdu}}
- {action: replace, deleteNode: true}";
    let read = policy(OWN, spec);
    assert_eq!((read.healthy_delay, read.ignores_new_machines), (Span::minutes(2), true));
    assert_eq!(
        read.workers.into_iter().map(|rung| rung.remedy).collect::<Vec<_>>(),
        [
            Remedy::Run(Hook::Webhook(Webhook { url: "https://a.example/fix".into(), secret: None })),
            Remedy::Fence(Hook::Redfish(Redfish {
                stays_off: true,
                secret: "bmc".into(),
                skips_verification: false
            })),
            Remedy::Fence(Hook::Job(Job { cron_job: "pdu".into() })),
            Remedy::DeleteNode,
        ]
    );
}

#[test]
fn a_login_in_a_webhooks_url_is_refused_and_not_repeated() {
    let error =
        refusal(OWN, "selector: {}\nsteps: [{action: run, webhook: {url: 'https://me:hunter2@a.example'}}]");
    assert!(error.contains("must hold no login") && !error.contains("hunter2"), "{error}");
}

#[test]
fn ladders_are_put_in_order() {
    let rung =
        |order, timeout| format!("{{order: {order}, timeout: {timeout}, remediationTemplate: {TEMPLATE}}}");
    let spec = format!(
        "selector: {{}}\nhealthyDelay: -1s\nescalatingRemediations: [{}, {}]",
        rung(5, "2m"),
        rung(-1, "1m")
    );
    let read = policy(NHC, &spec);
    assert_eq!(
        read.workers.iter().map(|rung| rung.timeout).collect::<Vec<_>>(),
        [1, 2].map(|m| Some(Span::minutes(m)))
    );
    assert_eq!(read.healthy_delay, Span::FOREVER);

    let own = policy(OWN, "selector: {}\nsteps: [{action: drain}, {action: replace}]").workers;
    assert_eq!(
        own.into_iter().map(|rung| rung.remedy).collect::<Vec<_>>(),
        [Remedy::Cordon, Remedy::Drain, Remedy::Replace]
    );
}

#[test]
fn a_budget_rounds_towards_safety() {
    let limit =
        |field| match body("salve.dev/v1alpha1 DisruptionBudget", &format!("selector: {{}}\n{field}: 30%")) {
            Body::Budget(budget) => budget.limit,
            other => panic!("{other:?}"),
        };
    assert_eq!(limit("maxUnavailable"), BudgetLimit::MaxUnavailable(Amount::Percent(30, Rounding::Down)));
    assert_eq!(limit("minAvailable"), BudgetLimit::MinAvailable(Amount::Percent(30, Rounding::Up)));
}

#[test]
fn a_freeze_window_counts_days_from_monday_and_minutes_from_midnight() {
    let spec = "playbooks: [foundationdb]\ntimeZone: Asia/Tokyo\nweekly: [{days: [Monday, sunday], from: 9:30, to: 24:00}]";
    let Body::Freeze(freeze) = body("salve.dev/v1alpha1 FreezeWindow", spec) else { panic!("not a freeze") };
    let hours = &freeze.weekly[0];
    assert_eq!((hours.days.as_slice(), hours.from_minute, hours.to_minute), (&[1, 7][..], 570, 0));
    assert_eq!(freeze.playbooks, [Playbook::Fdb]);
}

#[test]
fn two_policies_of_one_name_must_agree() {
    let twice =
        |second: &str| policies(&[documents(OPENSHIFT, READY), documents(OPENSHIFT, second)].concat());
    assert_eq!(twice(READY).unwrap().len(), 1);
    assert!(twice(&format!("{READY}\nmaxUnhealthy: 1")).unwrap_err().message.contains("same kind and name"));
    let variants = [documents(OPENSHIFT, READY), documents(OPENSHIFT, &READY.replace("300s", "1m"))].concat();
    assert_eq!(check(&variants).problems[0].severity, Severity::Warning);
}

#[test]
fn a_mistyped_kind_beside_a_good_policy_is_not_passed_over() {
    let mistyped = [
        ("machine.openshift.io/v1beta1 machinehealthcheck", "MachineHealthCheck"),
        ("machine.openshift.io/v1beta1 machinehealthchecks", "MachineHealthCheck"),
        ("machine.openshift.io/v1beta1 MachineHeathCheck", "MachineHealthCheck"),
        ("cluster.x-k8s.io/v1beta2 MACHINEHEALTHCHECK", "MachineHealthCheck"),
        ("cluster.x-k8s.io/v1beta2 HealthCheck", "MachineHealthCheck"),
        ("remediation.medik8s.io/v1alpha1 nodeheathcheck", "NodeHealthCheck"),
        ("healthchecking.openshift.io/v1alpha1 machinedisruptionbudgets", "MachineDisruptionBudget"),
        ("salve.dev/v1alpha1 freezewindow", "FreezeWindow"),
    ];
    for (kind, nearest) in mistyped {
        let both = [documents(OPENSHIFT, READY), documents(kind, READY)].concat();
        let problem = policies(&both).unwrap_err();
        assert_eq!((problem.file.as_str(), problem.line), ("f", Some(2)), "{problem}");
        assert!(problem.message.ends_with(&format!("`{nearest}`")), "{problem}");
        assert_eq!(check(&both).problems, [problem]);
    }
    for other in
        ["cluster.x-k8s.io/v1beta2 MachineDeployment", "machine.openshift.io/v1 ControlPlaneMachineSet"]
    {
        assert_eq!(check(&documents(other, "replicas: 3")).problems, []);
    }
}

#[test]
fn other_kinds_are_passed_over_but_are_no_policy() {
    let other = documents("policy/v1 PodDisruptionBudget", "minAvailable: 1");
    let checked = check(&[other.clone(), documents(OPENSHIFT, READY)].concat());
    assert_eq!((checked.checked, checked.problems), (1, vec![]));
    assert!(policies(&other).unwrap_err().message.contains("none of these objects is a policy"));
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn the_upstream_samples_are_read_unchanged() {
    let folder = Path::new(&std::env::var_os("SALVE_CORPUS").expect("SALVE_CORPUS")).join("machines");
    let documents = input::read(&[folder]).unwrap();
    let (samples, crds): (Vec<_>, Vec<_>) =
        documents.into_iter().partition(|document| document.value["kind"] != "CustomResourceDefinition");
    assert_eq!((crds.len(), check(&crds).checked), (9, 0));
    let each: Vec<_> = samples.chunks(1).map(check).collect();
    assert_eq!(each.iter().flat_map(|checked| checked.problems.clone()).collect::<Vec<_>>(), []);
    assert_eq!(each.iter().map(|checked| checked.checked).sum::<usize>(), 5);
}

#[test]
fn every_policy_in_the_manual_is_valid() {
    let manual =
        [include_str!("../../../../docs/policies.md"), include_str!("../../../../docs/machines.md")].concat();
    let examples: Vec<&str> =
        manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() >= 4);
    for example in examples {
        let checked = check(&input::parse("the manual", example.as_bytes()).unwrap());
        assert_eq!((checked.checked > 0, checked.problems), (true, vec![]), "{example}");
    }
}
