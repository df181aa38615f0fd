//! Everything that Salve can do, one row each. The planner and the executor read the same table.

use std::fmt;

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Every guard is asked.
    Disruptive,
    /// Only a pause, a stale cluster, a rate of its own, and approval if the step asks for it can hold it.
    Restorative,
    /// Restorative, and not held by a pause: a pause must not leave data unprotected.
    Protective,
}

macro_rules! actions {
    ($($variant:ident = $name:literal, $class:ident, $destroys:expr, $timeout:expr, $proof:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Action {
            $($variant,)+
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            pub const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)+ }
            }

            /// It may destroy what is stored on its target. `Effect::destroys` knows more of a particular step.
            pub const fn destroys(self) -> bool {
                match self { $(Self::$variant => $destroys,)+ }
            }

            /// How long the proof may take, unless a policy says otherwise.
            pub const fn timeout(self) -> Span {
                match self { $(Self::$variant => $timeout,)+ }
            }

            /// What shows that it has worked. It completes "Salve waits until".
            pub const fn proof(self) -> &'static str {
                match self { $(Self::$variant => $proof,)+ }
            }
        }
    };
}

const DESTROYS: bool = true;
const KEEPS: bool = false;
/// No timeout of its own runs once the executor has answered.
const UNTIMED: Span = Span::ZERO;

// Add a row at the end: what an agent of the first release knows is the start of this table.
actions! {
    ReplaceMachine = "replace-machine", Disruptive, DESTROYS, Span::minutes(30), "its replacement is healthy";
    RebootMachine = "reboot-machine", Disruptive, KEEPS, Span::minutes(10), "the node is healthy";
    RemediateExternally = "remediate-externally", Disruptive, DESTROYS, Span::minutes(30), "the node is healthy";
    Cordon = "cordon", Disruptive, KEEPS, Span::minutes(10), "the Node is unschedulable";
    Drain = "drain", Disruptive, KEEPS, Span::minutes(5), "the pods have gone";
    RestartPod = "restart-pod", Disruptive, KEEPS, Span::minutes(10), "the new pod is healthy";
    StepDown = "step-down", Disruptive, KEEPS, Span::minutes(1), "another member is the primary";
    // fdbmonitor may wait a minute before it starts a process again.
    Bounce = "bounce", Disruptive, KEEPS, Span::minutes(3), "status shows that the processes have restarted";
    ReplaceGroup = "replace-group", Disruptive, KEEPS, UNTIMED, "the operator has excluded the group";
    Exclude = "exclude", Disruptive, KEEPS, UNTIMED, "the group is drained";
    RemoveGroup = "remove-group", Disruptive, DESTROYS, Span::minutes(15), "its pod and claim are gone";
    ChangeCoordinators = "change-coordinators", Disruptive, KEEPS, UNTIMED, "status lists the new coordinators";
    Uncordon = "uncordon", Restorative, KEEPS, UNTIMED, "the Node is schedulable";
    RestorePod = "restore-pod", Restorative, KEEPS, Span::minutes(15), "the pod runs on its own volume";
    ProtectVolume = "protect-volume", Protective, KEEPS, UNTIMED, "the volume is at Retain";
    Include = "include", Restorative, KEEPS, UNTIMED, "status no longer lists the exclusion";
    VerifyDrain = "verify-drain", Restorative, KEEPS, UNTIMED, "a blocking exclude has finished";
    Delist = "delist", Restorative, KEEPS, UNTIMED, "the cluster object no longer lists the groups";
    Withdraw = "withdraw", Restorative, KEEPS, UNTIMED, "the request is gone";
    ReleaseVolume = "release-volume", Restorative, KEEPS, UNTIMED, "the volume has its own reclaim policy";
    StopRollout = "stop-rollout", Restorative, KEEPS, UNTIMED, "the operator's pod updates are off";
    ResumeRollout = "resume-rollout", Restorative, KEEPS, UNTIMED, "the operator's pod updates are on";
    BlockRemoval = "block-removal", Restorative, KEEPS, UNTIMED, "the group's teardown is blocked";
    CancelRemoval = "cancel-removal", Restorative, KEEPS, UNTIMED, "the group is no longer marked";
    Fence = "fence", Disruptive, KEEPS, Span::minutes(10), "the host is off, and its pods have gone";
    Run = "run", Disruptive, DESTROYS, Span::minutes(30), "the node is healthy";
    PowerOn = "power-on", Restorative, KEEPS, UNTIMED, "the node is healthy";
    Unfence = "unfence", Restorative, KEEPS, UNTIMED, "the out-of-service taint is gone";
}

impl Action {
    /// The steps that a policy calls by a shorter name.
    pub const STEP_NAMES: [(&str, Self); 3] = [
        ("reboot", Self::RebootMachine),
        ("replace", Self::ReplaceMachine),
        ("remediate", Self::RemediateExternally),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|action| action.as_str() == name)
    }

    /// As a person may type it: its name in decisions, or that of its step in a policy.
    pub fn spelt(text: &str) -> Option<Self> {
        let step = Self::STEP_NAMES.into_iter().find(|(name, _)| *name == text);
        step.map(|(_, action)| action).or_else(|| Self::named(text))
    }

    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::ALL.iter().map(|action| action.as_str())
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
