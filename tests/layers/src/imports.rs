//! Which file of a crate imports which. A path leads to the deepest file that it names, so a name that a
//! `mod.rs` re-exports leads to that `mod.rs`.

use std::collections::{BTreeMap, BTreeSet};

use crate::paths::{Mention, Path, Paths};

/// By module path, as in `run::registry`. The crate's root is the empty path.
pub struct Imports(pub(crate) BTreeMap<String, File>);

pub(crate) struct File {
    /// Below `src`.
    pub name: String,
    /// The modules that it imports, each with the first path that leads there.
    pub modules: BTreeMap<String, String>,
    /// Every other path, as in `std::fs::read`.
    pub outside: BTreeSet<String>,
}

enum Target {
    Inside(Path),
    Outside(Path),
}

type Files = BTreeMap<Path, (String, Paths)>;

impl Imports {
    /// `read` returns the file of that name below `src`, if there is one.
    pub fn read(read: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let (mut files, mut unread) = (Files::new(), vec![Path::new()]);
        while let Some(module) = unread.pop() {
            let names = match module.join("/") {
                root if root.is_empty() => ["lib.rs".into(), "main.rs".into()],
                stem => [format!("{stem}.rs"), format!("{stem}/mod.rs")],
            };
            let (name, source) = names
                .iter()
                .find_map(|name| Some((name, read(name)?)))
                .ok_or_else(|| format!("cannot read {}", names.join(" or ")))?;
            let paths =
                Paths::of(&module, &source).map_err(|cause| format!("cannot parse {name}: {cause}"))?;
            unread.extend(paths.children.iter().cloned());
            files.insert(module, (name.clone(), paths));
        }
        Ok(Self(files.keys().map(|module| (module.join("::"), File::of(module, &files))).collect()))
    }
}

impl File {
    fn of(module: &Path, files: &Files) -> Self {
        let (name, paths) = &files[module];
        // What `use` has brought into the file, so that `use crate::a; a::b::f()` leads to `b`.
        let mut bound = BTreeMap::new();
        for mention in &paths.mentions {
            match (mention.binds.as_deref(), resolve(mention, files, &bound)) {
                (Some("*"), Target::Inside(parent)) => {
                    for child in files.keys() {
                        if let Some([name]) = child.strip_prefix(parent.as_slice()) {
                            bound.insert(name.clone(), Target::Inside(child.clone()));
                        }
                    }
                }
                (None | Some("*"), _) => {}
                // A function may share its name with a module or a crate.
                (Some(_), Target::Inside(path)) if !files.contains_key(&path) => {}
                (Some(name), target) => _ = bound.insert(name.to_owned(), target),
            }
        }
        let mut file = Self { name: name.clone(), modules: BTreeMap::new(), outside: BTreeSet::new() };
        for mention in &paths.mentions {
            match resolve(mention, files, &bound) {
                Target::Inside(mut path) => {
                    while !files.contains_key(&path) {
                        path.pop();
                    }
                    if path != *module {
                        file.modules.entry(path.join("::")).or_insert_with(|| mention.path.join("::"));
                    }
                }
                Target::Outside(path) => _ = file.outside.insert(path.join("::")),
            }
        }
        file
    }
}

fn resolve(mention: &Mention, files: &Files, bound: &BTreeMap<String, Target>) -> Target {
    let Mention { scope, path, .. } = mention;
    let Some((first, rest)) = path.split_first() else { return Target::Outside(Path::new()) };
    match first.as_str() {
        "" => Target::Outside(rest.to_vec()),
        "crate" => Target::Inside(rest.to_vec()),
        "self" | "super" => {
            let mut target = scope.clone();
            for segment in path {
                match segment.as_str() {
                    "self" => {}
                    "super" => _ = target.pop(),
                    _ => target.push(segment.clone()),
                }
            }
            Target::Inside(target)
        }
        _ if files.contains_key(&[scope, &path[..1]].concat()) => Target::Inside([scope, &path[..]].concat()),
        _ => match bound.get(first) {
            Some(Target::Inside(module)) => Target::Inside([module, rest].concat()),
            Some(Target::Outside(module)) => Target::Outside([module, rest].concat()),
            None => Target::Outside(path.clone()),
        },
    }
}
