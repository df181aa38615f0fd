//! What a crate's imports are held to. A module's name here covers the modules below it.

use petgraph::algo::{astar, tarjan_scc};
use petgraph::graphmap::DiGraphMap;

use crate::imports::Imports;

pub enum Rule {
    /// Lowest first. A module imports only itself and lower layers, and every file but the root is in a layer.
    Layers(&'static [&'static [&'static str]]),
    /// Each child of this module is named by itself and by the registry, and by nothing else.
    NamedOnlyBy { children_of: &'static str, registry: &'static str },
    /// The files outside `impure` import none of `impure`, and name none of the outside paths in `io`. A file
    /// that only gathers public names is listed in `facades`, and is impure without the modules below it.
    Pure { impure: &'static [&'static str], facades: &'static [&'static str], io: &'static [&'static str] },
}

/// One line for each circle, and for each import that breaks a rule.
pub fn violations(imports: &Imports, rules: &[Rule]) -> Vec<String> {
    let mut found = circles(imports);
    for rule in rules {
        for named in rule.modules().into_iter().filter(|named| !imports.0.contains_key(*named)) {
            found.push(format!("a rule names `{named}`, which is no module"));
        }
        for (module, file) in &imports.0 {
            if let Rule::Layers(layers) = rule
                && !module.is_empty()
                && layer_of(layers, module).is_none()
            {
                found.push(format!("{} is in no layer", file.name));
            }
            for (imported, path) in &file.modules {
                if let Some(why) = rule.forbids(module, imported) {
                    found.push(format!("{} imports `{path}`: {why}", file.name));
                }
            }
            for path in file.outside.iter().filter(|path| rule.forbids_outside(module, path)) {
                found.push(format!("{} names `{path}`: a pure module does no I/O", file.name));
            }
        }
    }
    found
}

impl Rule {
    fn modules(&self) -> Vec<&'static str> {
        match *self {
            Self::Layers(layers) => layers.concat(),
            Self::NamedOnlyBy { children_of, registry } => vec![children_of, registry],
            Self::Pure { impure, facades, .. } => [impure, facades].concat(),
        }
    }

    fn forbids(&self, module: &str, imported: &str) -> Option<String> {
        match *self {
            Self::Layers(layers) => {
                let (level, own) = layer_of(layers, module)?;
                let is_below = layer_of(layers, imported).is_some_and(|(other, _)| other < level);
                (!is_below && !is_within(imported, own)).then(|| format!("that is not below `{own}`"))
            }
            Self::NamedOnlyBy { children_of, registry } => {
                let child = imported.strip_prefix(children_of)?.strip_prefix("::")?.split("::").next()?;
                let child = format!("{children_of}::{child}");
                (module != registry && !is_within(module, &child))
                    .then(|| format!("only `{registry}` may name `{child}`"))
            }
            Self::Pure { .. } => (self.is_pure(module) && !self.is_pure(imported))
                .then(|| "a pure module imports only pure ones".into()),
        }
    }

    fn forbids_outside(&self, module: &str, path: &str) -> bool {
        matches!(self, Self::Pure { io, .. } if self.is_pure(module) && io.iter().any(|io| is_within(path, io)))
    }

    fn is_pure(&self, module: &str) -> bool {
        let Self::Pure { impure, facades, .. } = self else { return false };
        !module.is_empty() && !facades.contains(&module) && !impure.iter().any(|it| is_within(module, it))
    }
}

fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn layer_of(layers: &[&[&'static str]], module: &str) -> Option<(usize, &'static str)> {
    let mut levels = layers.iter().enumerate();
    levels.find_map(|(level, names)| Some((level, *names.iter().find(|name| is_within(module, name))?)))
}

/// The shortest circle of each knot of files.
fn circles(imports: &Imports) -> Vec<String> {
    let mut graph = DiGraphMap::<&str, ()>::new();
    for (module, file) in &imports.0 {
        for imported in file.modules.keys() {
            graph.add_edge(module, imported, ());
        }
    }
    let mut found = Vec::new();
    for knot in tarjan_scc(&graph) {
        let edges = graph.all_edges().filter(|(from, to, ())| knot.contains(from) && knot.contains(to));
        let ways_back = edges.filter_map(|(from, to, ())| astar(&graph, to, |it| it == from, |_| 1, |_| 0));
        let Some((_, mut circle)) = ways_back.min() else { continue };
        circle.push(circle[0]);
        let steps = circle.windows(2).map(|pair| {
            let file = &imports.0[pair[0]];
            format!("{} imports `{}`", file.name, file.modules[pair[1]])
        });
        found.push(format!(
            "a circle, in a knot of {} files: {}",
            knot.len(),
            steps.collect::<Vec<_>>().join(", ")
        ));
    }
    found
}
