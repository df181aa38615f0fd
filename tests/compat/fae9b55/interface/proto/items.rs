// Every item that salve-proto documents: its traits, fields, variants and signatures.

const _: () = {
    type It = salve_proto::CloudEvent<salve_proto::Target>;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.specversion;
    let _: fn(It) -> String = |it| it.id;
    let _: fn(It) -> String = |it| it.source;
    let _: fn(It) -> String = |it| it.kind;
    let _: fn(It) -> salve_proto::Timestamp = |it| it.time;
    let _: fn(It) -> String = |it| it.datacontenttype;
    let _: fn(It) -> salve_proto::Target = |it| it.data;
};

const _: () = {
    type It = salve_proto::JournalHead;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> uuid::Uuid = |it| it.journal;
    let _: fn(It) -> u64 = |it| it.seq;
    let _: fn(It) -> String = |it| it.hash;
    let _: fn(It) -> salve_proto::Timestamp = |it| it.time;
};

const _: () = {
    type It = salve_proto::Verdict;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + PartialOrd + Ord + std::hash::Hash + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + std::fmt::Display + std::str::FromStr<Err = String> + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Act as isize == 0);
    assert!(It::Hold as isize == 1);
    assert!(It::Escalate as isize == 2);
    assert!(It::Resolve as isize == 3);
    let _: fn(It) -> &'static str = It::as_str;
    assert!(!It::Act.as_str().is_empty());
};

const _: () = {
    type It = salve_proto::Guard;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + PartialOrd + Ord + std::hash::Hash + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + std::fmt::Display + std::str::FromStr<Err = String> + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Paused as isize == 0);
    assert!(It::StaleView as isize == 1);
    assert!(It::ShortCircuit as isize == 2);
    assert!(It::CoolDown as isize == 3);
    assert!(It::Futile as isize == 4);
    assert!(It::Database as isize == 5);
    assert!(It::Budget as isize == 6);
    assert!(It::InFlight as isize == 7);
    assert!(It::Rate as isize == 8);
    assert!(It::Approval as isize == 9);
    let _: fn(It) -> &'static str = It::as_str;
    assert!(!It::Paused.as_str().is_empty());
};

const _: () = {
    type It = salve_proto::Decision;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> uuid::Uuid = |it| it.id;
    let _: fn(It) -> u64 = |it| it.seq;
    let _: fn(It) -> salve_proto::Timestamp = |it| it.time;
    let _: fn(It) -> String = |it| it.cluster;
    let _: fn(It) -> uuid::Uuid = |it| it.incident;
    let _: fn(It) -> salve_proto::Target = |it| it.target;
    let _: fn(It) -> String = |it| it.finding;
    let _: fn(It) -> salve_proto::Verdict = |it| it.verdict;
    let _: fn(It) -> Option<String> = |it| it.action;
    let _: fn(It) -> Option<salve_proto::Guard> = |it| it.guard;
    let _: fn(It) -> std::collections::BTreeMap<String, i64> = |it| it.numbers;
    let _: fn(It) -> Option<String> = |it| it.policy;
    let _: fn(It) -> bool = |it| it.dry_run;
    let _: fn(It) -> Vec<u64> = |it| it.evidence;
    let _: fn(It) -> String = |it| it.message;
    let _: fn(It) -> Option<String> = |it| it.actor;
    let _: fn(It) -> Option<salve_proto::Timestamp> = |it| it.next_check;
};

const _: () = {
    type It = salve_proto::Target;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + Eq + PartialOrd + Ord + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + std::fmt::Display + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.kind;
    let _: fn(It) -> String = |it| it.namespace;
    let _: fn(It) -> String = |it| it.name;
    let _: fn(It) -> String = |it| it.uid;
};

const _: () = {
    type It = salve_proto::OutcomeKind;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + PartialOrd + Ord + std::hash::Hash + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + std::fmt::Display + std::str::FromStr<Err = String> + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Done as isize == 0);
    assert!(It::Unfinished as isize == 1);
    assert!(It::Refused as isize == 2);
    assert!(It::Failed as isize == 3);
    assert!(It::Unknown as isize == 4);
    let _: fn(It) -> &'static str = It::as_str;
    assert!(!It::Done.as_str().is_empty());
};

const _: () = {
    type It = salve_proto::Outcome;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> uuid::Uuid = |it| it.decision;
    let _: fn(It) -> u64 = |it| it.seq;
    let _: fn(It) -> salve_proto::Timestamp = |it| it.time;
    let _: fn(It) -> String = |it| it.cluster;
    let _: fn(It) -> salve_proto::Target = |it| it.target;
    let _: fn(It) -> String = |it| it.action;
    let _: fn(It) -> salve_proto::OutcomeKind = |it| it.result;
    let _: fn(It) -> String = |it| it.message;
};

const _: () = {
    type It = salve_proto::Timestamp;
    const fn implements<T: Clone + Copy + PartialEq + Eq + PartialOrd + Ord + std::hash::Hash + Default + std::fmt::Display + std::fmt::Debug + std::str::FromStr<Err = salve_proto::InvalidTime> + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
};

const _: () = {
    type It = salve_proto::InvalidTime;
    const fn implements<T: std::fmt::Debug + std::error::Error + std::fmt::Display + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
};

const _: () = {
    type It = salve_proto::kinds::Mode;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + PartialOrd + Ord + std::hash::Hash + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + std::fmt::Display + std::str::FromStr<Err = String> + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Observe as isize == 0);
    assert!(It::Approve as isize == 1);
    assert!(It::Enforce as isize == 2);
    let _: fn(It) -> &'static str = It::as_str;
    assert!(!It::Observe.as_str().is_empty());
};

const _: () = {
    type It = salve_proto::kinds::GoDuration;
    const fn implements<T: Clone + Copy + std::fmt::Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + std::str::FromStr<Err = String> + TryFrom<String, Error = String> + Into<String> + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
};

const _: () = {
    type It = salve_proto::kinds::fdb::FoundationDbSpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<salve_proto::kinds::fdb::FdbcliSpec> = |it| it.fdbcli;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.failure_detection_time;
    let _: fn(It) -> Option<salve_proto::kinds::fdb::RemovalMode> = |it| it.removal_mode;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.wait_between_removals;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.status_lag;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.restart_when_unavailable_for;
    let _: fn(It) -> Option<salve_proto::kinds::fdb::DirectSpec> = |it| it.direct;
};

const _: () = {
    type It = salve_proto::kinds::fdb::FdbcliSpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<bool> = |it| it.local;
    let _: fn(It) -> Option<String> = |it| it.container;
    let _: fn(It) -> Option<String> = |it| it.cluster_file;
};

const _: () = {
    type It = salve_proto::kinds::fdb::RemovalMode;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Zone as isize == 0);
    assert!(It::ProcessGroup as isize == 1);
    assert!(It::None as isize == 2);
};

const _: () = {
    type It = salve_proto::kinds::fdb::DirectSpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<Vec<salve_proto::kinds::fdb::UnattendedStep>> = |it| it.unattended;
    let _: fn(It) -> Option<bool> = |it| it.several_coordinators_per_zone;
    let _: fn(It) -> Option<std::collections::BTreeMap<String, i64>> = |it| it.coordinator_classes;
    let _: fn(It) -> Option<std::collections::BTreeMap<String, Vec<String>>> = |it| it.custom_parameters;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.minimum_uptime_for_bounce;
};

const _: () = {
    type It = salve_proto::kinds::fdb::UnattendedStep;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::RemoveGroup as isize == 0);
    assert!(It::ChangeCoordinators as isize == 1);
};

const _: () = {
    type It = salve_proto::kinds::LabelSelector;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> std::collections::BTreeMap<String, String> = |it| it.match_labels;
    let _: fn(It) -> Vec<salve_proto::kinds::LabelRequirement> = |it| it.match_expressions;
};

const _: () = {
    type It = salve_proto::kinds::LabelRequirement;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.key;
    let _: fn(It) -> salve_proto::kinds::SelectorOperator = |it| it.operator;
    let _: fn(It) -> Vec<String> = |it| it.values;
};

const _: () = {
    type It = salve_proto::kinds::SelectorOperator;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::In as isize == 0);
    assert!(It::NotIn as isize == 1);
    assert!(It::Exists as isize == 2);
    assert!(It::DoesNotExist as isize == 3);
};

const _: () = {
    type It = salve_proto::kinds::IntOrPercent;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + std::str::FromStr<Err = String> + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(u32) -> It = It::Int;
    let _: fn(u32) -> It = It::Percent;
};

const _: () = {
    type It = salve_proto::kinds::DisruptionBudgetSpec;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<salve_proto::kinds::Targets> = |it| it.targets;
    let _: fn(It) -> salve_proto::kinds::LabelSelector = |it| it.selector;
    let _: fn(It) -> Vec<String> = |it| it.namespaces;
    let _: fn(It) -> Vec<String> = |it| it.clusters;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.max_unavailable;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.min_available;
};

const _: () = {
    type It = salve_proto::kinds::FreezeWindowSpec;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Vec<String> = |it| it.clusters;
    let _: fn(It) -> Vec<salve_proto::kinds::Playbook> = |it| it.playbooks;
    let _: fn(It) -> String = |it| it.reason;
    let _: fn(It) -> Option<salve_proto::Timestamp> = |it| it.start;
    let _: fn(It) -> Option<salve_proto::Timestamp> = |it| it.end;
    let _: fn(It) -> Vec<salve_proto::kinds::WeeklyHours> = |it| it.weekly;
    let _: fn(It) -> Option<String> = |it| it.time_zone;
};

const _: () = {
    type It = salve_proto::kinds::WeeklyHours;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Vec<salve_proto::kinds::Day> = |it| it.days;
    let _: fn(It) -> String = |it| it.from;
    let _: fn(It) -> String = |it| it.to;
};

const _: () = {
    type It = salve_proto::kinds::Day;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Monday as isize == 1);
    assert!(It::Tuesday as isize == 2);
    assert!(It::Wednesday as isize == 3);
    assert!(It::Thursday as isize == 4);
    assert!(It::Friday as isize == 5);
    assert!(It::Saturday as isize == 6);
    assert!(It::Sunday as isize == 7);
};

const _: () = {
    type It = salve_proto::kinds::Playbook;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Machines as isize == 0);
    assert!(It::Pods as isize == 1);
    assert!(It::Mongodb as isize == 2);
    assert!(It::Foundationdb as isize == 3);
};

const _: () = {
    type It = salve_proto::kinds::FleetPolicySpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Vec<salve_proto::kinds::ModeRule> = |it| it.modes;
    let _: fn(It) -> Option<salve_proto::kinds::Rate> = |it| it.cluster_rate;
    let _: fn(It) -> Option<salve_proto::kinds::Rate> = |it| it.fleet_rate;
    let _: fn(It) -> Option<salve_proto::kinds::Rate> = |it| it.restorative_rate;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.max_in_flight;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.cool_down;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.back_off;
    let _: fn(It) -> Option<u32> = |it| it.max_attempts;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.fleet_fault_clusters;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.fleet_fault_window;
};

const _: () = {
    type It = salve_proto::kinds::ModeRule;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Vec<String> = |it| it.clusters;
    let _: fn(It) -> Vec<salve_proto::kinds::Playbook> = |it| it.playbooks;
    let _: fn(It) -> salve_proto::kinds::Mode = |it| it.mode;
};

const _: () = {
    type It = salve_proto::kinds::Rate;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> u32 = |it| it.burst;
    let _: fn(It) -> salve_proto::kinds::GoDuration = |it| it.every;
};

const _: () = {
    type It = salve_proto::kinds::RemediationPolicySpec;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<salve_proto::kinds::Targets> = |it| it.targets;
    let _: fn(It) -> salve_proto::kinds::LabelSelector = |it| it.selector;
    let _: fn(It) -> Vec<String> = |it| it.clusters;
    let _: fn(It) -> Option<salve_proto::kinds::Mode> = |it| it.mode;
    let _: fn(It) -> Option<Vec<salve_proto::kinds::UnhealthyCondition>> = |it| it.unhealthy_conditions;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.node_startup_timeout;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.max_unhealthy;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.max_in_flight;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.cool_down;
    let _: fn(It) -> Vec<salve_proto::kinds::Step> = |it| it.steps;
    let _: fn(It) -> Vec<salve_proto::kinds::Step> = |it| it.control_plane_steps;
};

const _: () = {
    type It = salve_proto::kinds::Targets;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Nodes as isize == 0);
    assert!(It::Machines as isize == 1);
    assert!(It::Pods as isize == 2);
};

const _: () = {
    type It = salve_proto::kinds::UnhealthyCondition;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.r#type;
    let _: fn(It) -> salve_proto::kinds::ConditionStatus = |it| it.status;
    let _: fn(It) -> salve_proto::kinds::GoDuration = |it| it.timeout;
};

const _: () = {
    type It = salve_proto::kinds::ConditionStatus;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::True as isize == 0);
    assert!(It::False as isize == 1);
    assert!(It::Unknown as isize == 2);
};

const _: () = {
    type It = salve_proto::kinds::Step;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> salve_proto::kinds::StepAction = |it| it.action;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.timeout;
    let _: fn(It) -> Option<salve_proto::kinds::RebootAnnotation> = |it| it.annotation;
    let _: fn(It) -> Option<salve_proto::kinds::TemplateReference> = |it| it.template;
};

const _: () = {
    type It = salve_proto::kinds::StepAction;
    const fn implements<T: Clone + Copy + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    assert!(It::Cordon as isize == 0);
    assert!(It::Drain as isize == 1);
    assert!(It::Reboot as isize == 2);
    assert!(It::Replace as isize == 3);
    assert!(It::Remediate as isize == 4);
};

const _: () = {
    type It = salve_proto::kinds::RebootAnnotation;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.key;
    let _: fn(It) -> String = |it| it.value;
    let _: fn(It) -> bool = |it| it.on_machine;
};

const _: () = {
    type It = salve_proto::kinds::TemplateReference;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.api_version;
    let _: fn(It) -> String = |it| it.kind;
    let _: fn(It) -> String = |it| it.name;
    let _: fn(It) -> Option<String> = |it| it.namespace;
};

const _: () = {
    type It = salve_proto::kinds::DatabasePolicySpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<salve_proto::kinds::Mode> = |it| it.mode;
    let _: fn(It) -> Option<String> = |it| it.name;
    let _: fn(It) -> Option<salve_proto::kinds::LabelSelector> = |it| it.selector;
    let _: fn(It) -> Option<salve_proto::kinds::mongodb::MongoDbSpec> = |it| it.mongodb;
    let _: fn(It) -> Option<salve_proto::kinds::fdb::FoundationDbSpec> = |it| it.foundationdb;
};

const _: () = {
    type It = salve_proto::kinds::mongodb::MongoDbSpec;
    const fn implements<T: Clone + std::fmt::Debug + Default + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> Option<String> = |it| it.set_label;
    let _: fn(It) -> Option<u16> = |it| it.port;
    let _: fn(It) -> Option<salve_proto::kinds::mongodb::MongoDbCredentials> = |it| it.credentials;
    let _: fn(It) -> Option<salve_proto::kinds::mongodb::MongoDbTls> = |it| it.tls;
};

const _: () = {
    type It = salve_proto::kinds::mongodb::MongoDbCredentials;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.secret_name;
    let _: fn(It) -> Option<String> = |it| it.username_key;
    let _: fn(It) -> Option<String> = |it| it.password_key;
};

const _: () = {
    type It = salve_proto::kinds::mongodb::MongoDbTls;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + Eq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> String = |it| it.secret_name;
    let _: fn(It) -> Option<bool> = |it| it.insecure_skip_verify;
    let _: fn(It) -> Option<String> = |it| it.dns_suffix;
};

const _: () = {
    type It = salve_proto::kinds::pods::WorkloadPolicySpec;
    const fn implements<T: Clone + std::fmt::Debug + PartialEq + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + 'static>() {}
    implements::<It>();
    let _: fn(It) -> salve_proto::kinds::LabelSelector = |it| it.selector;
    let _: fn(It) -> Option<salve_proto::kinds::IntOrPercent> = |it| it.max_unhealthy;
    let _: fn(It) -> Option<salve_proto::kinds::GoDuration> = |it| it.timeout;
    let _: fn(It) -> Option<salve_proto::kinds::Mode> = |it| it.mode;
};

const _: () = {
    use salve_proto::{CloudEvent, Decision, JournalHead, Outcome, Timestamp, Verdict, kinds, subjects};

    let _: fn(i64) -> Timestamp = Timestamp::from_millis;
    let _: fn(i64) -> Timestamp = Timestamp::from_seconds;
    let _: fn(Timestamp) -> i64 = Timestamp::millis;
    assert!(Timestamp::from_seconds(2).millis() == Timestamp::from_millis(2000).millis());

    let _: fn(&str, &str, Verdict) -> String = subjects::decisions;
    let _: fn(&str, &str) -> String = subjects::outcomes;
    let _: fn(&str) -> String = subjects::heads;

    let _: fn() -> Vec<serde_json::Value> = kinds::crds;
    let _: [&'static str; 2] = [kinds::GROUP, kinds::VERSION];

    const fn is_json<T: serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema>() {}
    is_json::<(CloudEvent<Decision>, CloudEvent<Outcome>, CloudEvent<JournalHead>)>();
};
