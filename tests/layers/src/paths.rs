//! What one file declares and names, outside its tests.

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, Meta, Token, UseTree};

pub type Path = Vec<String>;

pub struct Mention {
    /// The module that it stands in, which is deeper than the file inside `mod x { .. }`.
    pub scope: Path,
    /// Begins with an empty segment after a leading `::`.
    pub path: Path,
    /// The name that a `use` gives it, or `*`.
    pub binds: Option<String>,
}

#[derive(Default)]
pub struct Paths {
    /// The modules that have files of their own.
    pub children: Vec<Path>,
    pub mentions: Vec<Mention>,
    scope: Path,
}

impl Paths {
    pub fn of(module: &Path, source: &str) -> syn::Result<Self> {
        let mut paths = Self { scope: module.clone(), ..Self::default() };
        let file = syn::parse_file(source)?;
        if !is_test_only(&file.attrs) {
            paths.visit_file(&file);
        }
        Ok(paths)
    }

    fn add(&mut self, path: Path, binds: Option<String>) {
        // A lone name in an expression is a variable, even if a module has that name too.
        if binds.is_some() || path.len() > 1 {
            self.mentions.push(Mention { scope: self.scope.clone(), path, binds });
        }
    }

    fn add_tree(&mut self, mut path: Path, tree: &UseTree) {
        let (name, rename) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_tree(path, &tree.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_tree(path.clone(), tree);
                }
                return;
            }
            UseTree::Glob(_) => return self.add(path, Some("*".into())),
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(tree.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let binds = rename.or_else(|| path.last().cloned());
        self.add(path, binds);
    }

    /// The arguments of macros and attributes have no syntax tree. serde's attributes quote their paths.
    fn add_tokens(&mut self, tokens: TokenStream, has_quoted_paths: bool) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if !(colons == 2 && matches!(token, TokenTree::Ident(_))) {
                self.add(std::mem::take(&mut path), None);
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream(), has_quoted_paths),
                TokenTree::Literal(literal) if has_quoted_paths => {
                    if let syn::Lit::Str(text) = syn::Lit::new(literal)
                        && let Ok(quoted) = text.parse()
                    {
                        self.visit_path(&quoted);
                    }
                }
                _ => {}
            }
        }
        self.add(path, None);
    }
}

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &Item) {
        let attributes: &[Attribute] = match item {
            Item::Const(item) => &item.attrs,
            Item::Enum(item) => &item.attrs,
            Item::Fn(item) => &item.attrs,
            Item::Impl(item) => &item.attrs,
            Item::Macro(item) => &item.attrs,
            Item::Mod(item) => &item.attrs,
            Item::Static(item) => &item.attrs,
            Item::Struct(item) => &item.attrs,
            Item::Trait(item) => &item.attrs,
            Item::Type(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        if !is_test_only(attributes) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_test_only(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.scope.push(module.ident.to_string());
        if module.content.is_none() {
            self.children.push(self.scope.clone());
        }
        visit::visit_item_mod(self, module);
        self.scope.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(item.leading_colon.iter().map(|_| String::new()).collect(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let root = path.leading_colon.iter().map(|_| String::new());
        self.add(root.chain(path.segments.iter().map(|it| it.ident.to_string())).collect(), None);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone(), false);
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        self.add_tokens(list.tokens.clone(), true);
    }

    /// `pub(in crate::x)` imports nothing.
    fn visit_vis_restricted(&mut self, _: &syn::VisRestricted) {}
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && needs_test(&attribute.meta))
}

fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::Path(path) => path.is_ident("test"),
        Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(needs_test)),
        _ => false,
    }
}
