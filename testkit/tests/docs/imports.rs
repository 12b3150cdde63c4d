//! Which modules of a crate import which, found by parsing its sources.
//!
//! Any path counts as an import: in a `use`, a type, an expression or a macro's arguments. A name
//! that is re-exported counts for the module that defines it. Unit test modules are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, UseTree};

/// A path's segments. A module is named by its path from the crate's root, which is empty.
type Segments = Vec<String>;
type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

pub struct Crate(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The arguments of the `deny` attributes on its declaration.
    denied: String,
    /// In the order of their declarations.
    children: Vec<String>,
    items: BTreeSet<String>,
    /// The name that each `use` brings in, or `*`, and the path that it stands for.
    uses: Vec<(String, Segments)>,
    /// Every other path in its code.
    paths: BTreeSet<Segments>,
}

/// What a path leads to.
#[derive(Default)]
struct Target {
    /// The module itself, or the one that defines the item.
    module: Segments,
    is_item: bool,
    /// The modules whose re-exports led there.
    through: Vec<Segments>,
}

/// The modules and names being looked up, so that a loop of imports ends.
type Trail = Vec<(Segments, String)>;

impl Crate {
    pub fn load(root: &str, read: ReadFile<'_>) -> Self {
        let (root, mut this) = (Path::new(root), Self(BTreeMap::new()));
        let items = syn::parse_file(&read(root).unwrap()).unwrap().items;
        this.add(&[], root, root.parent().unwrap(), &items, read);
        this
    }

    fn add(&mut self, at: &[String], file: &Path, folder: &Path, items: &[Item], read: ReadFile) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            let Item::Mod(child) = item else {
                module.items.extend(name_of(item));
                module.visit_item(item);
                continue;
            };
            if arguments(&child.attrs, "cfg") != "test" {
                module.children.push(child.ident.to_string());
                self.add_child(at, file, folder, child, read);
            }
        }
        self.0.insert(at.to_vec(), module);
    }

    fn add_child(
        &mut self,
        at: &[String],
        file: &Path,
        folder: &Path,
        child: &ItemMod,
        read: ReadFile,
    ) {
        let name = child.ident.to_string();
        let (folder, at) = (folder.join(&name), [at, &[name]].concat());
        if let Some((_, items)) = &child.content {
            self.add(&at, file, &folder, items, read);
        } else {
            let mut files = [folder.with_extension("rs"), folder.join("mod.rs")].into_iter();
            let (text, file) = files.find_map(|file| Some((read(&file)?, file))).unwrap();
            self.add(&at, &file, &folder, &syn::parse_file(&text).unwrap().items, read);
        }
        self.0.get_mut(&at).unwrap().denied = arguments(&child.attrs, "deny");
    }

    /// The top modules, in the order of their declarations.
    pub fn layers(&self) -> Vec<String> {
        self.0[&Segments::new()].children.clone()
    }

    /// Whether a module of this name, at any depth, is declared to deny the lint.
    pub fn denies(&self, name: &str, lint: &str) -> bool {
        let mut named = self.0.iter().filter(|(at, _)| at.last().is_some_and(|last| last == name));
        named.any(|(_, module)| module.denied.contains(lint))
    }

    /// Describes each import, by one top module, of another that is declared after it.
    pub fn imports_from_below(&self) -> Vec<String> {
        let layers = self.layers();
        let rank = |at: &Segments| layers.iter().position(|layer| Some(layer) == at.first());
        let mut imports = self.imports();
        imports.retain(|(from, to)| rank(from).is_some_and(|own| Some(own) < rank(to)));
        imports.iter().map(|(from, to)| self.describe(from, to)).collect()
    }

    /// Describes each import that is part of a cycle. At each level, a module stands for everything
    /// inside it, and its parent's own code is one more module beside it.
    pub fn cycles(&self) -> Vec<String> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        for (from, to) in self.imports() {
            let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let edge = (from.get(depth).cloned(), to.get(depth).cloned());
            levels
                .entry(from[..depth].to_vec())
                .or_default()
                .push((edge, self.describe(&from, &to)));
        }
        let mut faults = Vec::new();
        for edges in levels.values() {
            for ((from, to), description) in edges {
                let (mut reached, mut pending) = (BTreeSet::new(), vec![to]);
                while let Some(node) = pending.pop() {
                    if reached.insert(node) {
                        let onward = edges.iter().filter(|((start, _), _)| start == node);
                        pending.extend(onward.map(|((_, end), _)| end));
                    }
                }
                if reached.contains(from) {
                    faults.push(description.clone());
                }
            }
        }
        faults
    }

    fn describe(&self, from: &Segments, to: &Segments) -> String {
        format!("{} imports {}", self.0[from].file.display(), self.0[to].file.display())
    }

    /// Each pair of a module and another that it imports.
    fn imports(&self) -> BTreeSet<(Segments, Segments)> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            let resolve = |path| self.resolve(from, path, &Trail::new());
            let used = module.uses.iter().filter_map(|(_, path)| resolve(path));
            // Outside a `use`, a path that ends at a module's name is a variable of that name.
            let named = module.paths.iter().filter_map(resolve).filter(|target| target.is_item);
            for Target { module, is_item, mut through } in used.chain(named) {
                // Naming an enclosing module, or its re-export, uses none of that module's code.
                through.push(module.clone());
                through.retain(|other| !from.starts_with(other));
                through.extend(is_item.then_some(module));
                imports.extend(through.into_iter().map(|to| (from.clone(), to)));
            }
        }
        imports.retain(|(from, to)| from != to);
        imports
    }

    /// `None` if the path leads out of the crate, or to something local to a function.
    fn resolve(&self, from: &Segments, path: &Segments, trail: &Trail) -> Option<Target> {
        let mut target = Target { module: from.clone(), ..Target::default() };
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                _ if target.is_item => break,
                "crate" => target.module.clear(),
                "super" => drop(target.module.pop()),
                "self" => {}
                _ => {
                    let is_last = index + 1 == path.len();
                    let next = self.look_up(&target.module, name, is_last, trail)?;
                    target = Target { through: [target.through, next.through].concat(), ..next };
                }
            }
        }
        Some(target)
    }

    fn look_up(
        &self,
        at: &Segments,
        name: &String,
        is_last: bool,
        trail: &Trail,
    ) -> Option<Target> {
        let (module, step) = (&self.0[at], (at.clone(), name.clone()));
        // A function can share its name with a module, but only ends a path.
        let is_child = module.children.contains(name);
        if module.items.contains(name) && (is_last || !is_child) {
            return Some(Target { module: at.clone(), is_item: true, through: Vec::new() });
        }
        if is_child {
            return Some(Target { module: [&at[..], &[step.1]].concat(), ..Target::default() });
        }
        if trail.contains(&step) {
            return None;
        }
        let trail = [&trail[..], &[step]].concat();
        let mut target = match module.uses.iter().find(|(alias, _)| alias == name) {
            Some((_, path)) => self.resolve(at, path, &trail)?,
            None => {
                module.uses.iter().filter(|(alias, _)| alias == "*").find_map(|(_, path)| {
                    let glob = self.resolve(at, path, &trail).filter(|glob| !glob.is_item)?;
                    self.look_up(&glob.module, name, is_last, &trail)
                })?
            }
        };
        target.through.push(at.clone());
        Some(target)
    }
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.uses.push(("*".into(), path)),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        self.uses.push((alias.unwrap_or_else(|| path.last().unwrap().clone()), path));
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Segments::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The arguments of a macro or an attribute have no grammar, so any `a::b` in them is a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens.clone() {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => path.clear(),
            }
            colons = 0;
        }
    }
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// What is in the brackets of each attribute with this name.
fn arguments(attributes: &[Attribute], name: &str) -> String {
    let named = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    named.map(|attribute| attribute.meta.require_list().unwrap().tokens.to_string()).collect()
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let cycles = |code: &str| Crate::load("lib.rs", &|_| Some(code.into())).cycles().len();
    for uses_b in [
        "use crate::{c, outer::{b::B}};",
        "use super::b::{self as other};",
        "use super::Exported;",
        "use crate::c::Far;",
        "use super::*; fn f(_: Exported) {}",
        "fn f() { use super::b::*; }",
        "fn f() -> Vec<crate::outer::b::B> {}",
        "fn f() { format!(\"{:?}\", (super::b::B, 1)); }",
    ] {
        let code = |in_b: &str| {
            format!(
                "mod outer {{ mod a {{ struct A; {uses_b} }} mod b {{ struct B; {in_b} }} \
                 pub use b::B as Exported; }} mod c {{ {} }}",
                if uses_b.contains("Far") { "pub use crate::outer::b::B as Far;" } else { "" }
            )
        };
        // A re-export from outside `outer` is a cycle between `outer` and `c` in itself.
        let before = if uses_b.contains("Far") { 2 } else { 0 };
        assert_eq!(cycles(&code("")), before, "{uses_b}");
        assert_eq!(cycles(&code("use super::a::A;")), before + 2, "{uses_b}");
    }
    assert_eq!(
        cycles("mod a { use crate::b; } mod b { use crate::c; } mod c { use crate::a; }"),
        3
    );
    assert_eq!(cycles("struct P; use a::A; mod a { struct A(super::P); }"), 2);
    assert_eq!(
        cycles("mod a { mod x { use crate::b::y; } mod z {} } mod b { mod y {} use crate::a::z; }"),
        2
    );
    assert_eq!(
        cycles("mod a { use crate::b; } mod b { #[cfg(test)] mod tests { use crate::a; } }"),
        0
    );
}

#[test]
fn a_grouped_import_from_a_later_layer_is_found() {
    let upward = |code: &str| Crate::load("lib.rs", &|_| Some(code.into())).imports_from_below();
    assert_eq!(upward("struct E; mod a { use crate::{E, b}; } mod b {}").len(), 1);
    assert_eq!(upward("struct E; mod b {} mod a { use crate::{E, b}; }").len(), 0);
}
