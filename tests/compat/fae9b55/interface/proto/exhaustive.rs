// The types that are not `#[non_exhaustive]`, which a program may build or match in full.

const _: fn(salve_proto::kinds::fdb::FoundationDbSpec) = |salve_proto::kinds::fdb::FoundationDbSpec { fdbcli: _, failure_detection_time: _, removal_mode: _, wait_between_removals: _, status_lag: _, restart_when_unavailable_for: _, direct: _ }| ();
const _: fn(salve_proto::kinds::fdb::FdbcliSpec) = |salve_proto::kinds::fdb::FdbcliSpec { local: _, container: _, cluster_file: _ }| ();
const _: fn(salve_proto::kinds::fdb::RemovalMode) = |(salve_proto::kinds::fdb::RemovalMode::Zone | salve_proto::kinds::fdb::RemovalMode::ProcessGroup | salve_proto::kinds::fdb::RemovalMode::None)| ();
const _: fn(salve_proto::kinds::fdb::DirectSpec) = |salve_proto::kinds::fdb::DirectSpec { unattended: _, several_coordinators_per_zone: _, coordinator_classes: _, custom_parameters: _, minimum_uptime_for_bounce: _ }| ();
const _: fn(salve_proto::kinds::fdb::UnattendedStep) = |(salve_proto::kinds::fdb::UnattendedStep::RemoveGroup | salve_proto::kinds::fdb::UnattendedStep::ChangeCoordinators)| ();
const _: fn(salve_proto::kinds::LabelSelector) = |salve_proto::kinds::LabelSelector { match_labels: _, match_expressions: _ }| ();
const _: fn(salve_proto::kinds::LabelRequirement) = |salve_proto::kinds::LabelRequirement { key: _, operator: _, values: _ }| ();
const _: fn(salve_proto::kinds::SelectorOperator) = |(salve_proto::kinds::SelectorOperator::In | salve_proto::kinds::SelectorOperator::NotIn | salve_proto::kinds::SelectorOperator::Exists | salve_proto::kinds::SelectorOperator::DoesNotExist)| ();
const _: fn(salve_proto::kinds::IntOrPercent) = |(salve_proto::kinds::IntOrPercent::Int(_) | salve_proto::kinds::IntOrPercent::Percent(_))| ();
const _: fn(salve_proto::kinds::Day) = |(salve_proto::kinds::Day::Monday | salve_proto::kinds::Day::Tuesday | salve_proto::kinds::Day::Wednesday | salve_proto::kinds::Day::Thursday | salve_proto::kinds::Day::Friday | salve_proto::kinds::Day::Saturday | salve_proto::kinds::Day::Sunday)| ();
const _: fn(salve_proto::kinds::ConditionStatus) = |(salve_proto::kinds::ConditionStatus::True | salve_proto::kinds::ConditionStatus::False | salve_proto::kinds::ConditionStatus::Unknown)| ();
