//! A plugin: its controllers, its hooks and its manifest.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    controller::{Controller, Declaration},
    error::{Cause, Error, Result},
    hook::HookType,
    hooks::{Hooks, Served},
    host::Host,
    manifest::{Entry, Grant},
    pass::{Pass, Running},
    review::{Verdict, Write},
    settings,
};

/// Makes this crate a plugin with these controllers: `plugin!(Sites)`, or `plugin!(Sites, Backups)`. Hooks that belong
/// to no controller are declared by a function that takes [`Hooks`]: `plugin!(hooks = declare)`.
///
/// The plugin's name, version and description are the crate's; `plugin!(name = "web", Sites)` gives another name.
/// Children are marked with the name, so do not change it once released. The macro also defines
/// `pub fn windlass_manifest() -> Value`, for tests.
#[macro_export]
macro_rules! plugin {
    (name = $name:expr, hooks = $hooks:expr $(, $controller:ty)* $(,)?) => {
        /// The manifest that this plugin gives to `windlass build`.
        pub fn windlass_manifest() -> $crate::__private::Value {
            __windlass_plugin().manifest()
        }

        fn __windlass_plugin() -> $crate::__private::Plugin {
            $crate::__private::Plugin::new($name, env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
                $(.controller::<$controller>())*
                .hooks($hooks)
        }

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Exports;

            impl $crate::__private::Exported for Exports {
                fn plugin() -> $crate::__private::Plugin {
                    __windlass_plugin()
                }
            }

            $crate::__private::generated::export!(Exports with_types_in $crate::__private::generated);
        };
    };
    (name = $name:expr, $($controller:ty),+ $(,)?) => {
        $crate::plugin!(name = $name, hooks = |_: &mut $crate::Hooks| {}, $($controller),+);
    };
    (hooks = $hooks:expr $(, $controller:ty)* $(,)?) => {
        $crate::plugin!(name = env!("CARGO_PKG_NAME"), hooks = $hooks $(, $controller)*);
    };
    ($($controller:ty),+ $(,)?) => {
        $crate::plugin!(name = env!("CARGO_PKG_NAME"), $($controller),+);
    };
}

type Start = fn(&'static dyn Host, Value, &Value) -> Result<Box<dyn Running>>;

struct Registered {
    entry: Entry,
    start: Start,
}

/// What [`plugin!`] builds.
pub struct Plugin {
    name: &'static str,
    version: &'static str,
    description: &'static str,
    controllers: Vec<Registered>,
    settings_schemas: Vec<fn() -> Option<Value>>,
    pub(crate) served: Served,
}

impl Plugin {
    /// A plugin with no controller yet.
    pub fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        Self {
            name,
            version,
            description,
            controllers: Vec::new(),
            settings_schemas: Vec::new(),
            served: Served::default(),
        }
    }

    /// Adds a controller.
    pub fn controller<C: Controller>(mut self) -> Self {
        let Declaration { mut entry, hooks, .. } = Declaration::<C>::read();
        entry.name.get_or_insert(self.name);
        let start: Start = |host, parent, settings| Ok(Box::new(Pass::<C>::start(host, parent, settings)?));
        self.controllers.push(Registered { entry, start });
        self.serve(hooks)
    }

    /// Adds hooks that belong to no controller.
    pub fn hooks<S: DeserializeOwned + JsonSchema + 'static>(self, declare: fn(&mut Hooks<S>)) -> Self {
        self.serve(Hooks::read(declare))
    }

    fn serve<S: JsonSchema + 'static>(mut self, hooks: Hooks<S>) -> Self {
        self.settings_schemas.push(settings::schema::<S>);
        self.served.extend(hooks.served);
        self
    }

    /// The manifest that the plugin gives to `windlass build`.
    ///
    /// # Panics
    /// If two controllers have different types of settings, other than `()`, if an option for children is declared
    /// on a kind that is not written, or if the versions of a kind do not fit together.
    pub fn manifest(&self) -> Value {
        let mut schemas: Vec<_> = self.settings_schemas.iter().filter_map(|schema| schema()).collect();
        schemas.dedup();
        assert!(schemas.len() <= 1, "a plugin has one set of settings: give every controller the same type, or ()");
        let entries = || self.controllers.iter().map(|controller| &controller.entry);
        let mut hook_reads = self.served.hooks.iter().flat_map(|hook| &hook.reads);
        let is_misplaced = entries().any(Entry::has_misplaced_options) || hook_reads.any(Grant::has_child_options);
        assert!(!is_misplaced, "`adopt` and `take_fields_from` go only with `writes`");
        let (mut crds, mut conversions) = (Vec::<Value>::new(), Vec::new());
        for declared in &self.served.crds {
            let crd = declared.merged();
            let name = crd["metadata"]["name"].clone();
            match crds.iter_mut().find(|known| known["metadata"]["name"] == name) {
                None => crds.push(crd),
                Some(known) if declared.has_versions() => *known = crd,
                Some(_) => {}
            }
            if declared.has_versions() && !conversions.contains(&name) {
                conversions.push(name);
            }
        }
        without_unset(json!({
            "manifestVersion": 1,
            "name": self.name,
            "version": self.version,
            "description": self.description,
            "settingsSchema": schemas.first(),
            "crds": crds,
            "extraRules": entries().flat_map(|entry| &entry.extra_rules).collect::<Vec<_>>(),
            "controllers": entries().map(|entry| without_unset(json!(entry))).collect::<Vec<_>>(),
            "hooks": self.served.hooks.iter().map(|hook| without_unset(json!(hook))).collect::<Vec<_>>(),
            "conversions": conversions,
        }))
    }

    pub(crate) fn admit(
        &self,
        host: &dyn Host,
        type_: HookType,
        name: &str,
        write: Write,
        settings: &Value,
    ) -> Result<Verdict> {
        let found = self.served.hooks.iter().find(|hook| hook.type_ == type_ && hook.name == name);
        let missing = || Error::new(Cause::NotDeclared, format!("no hook is called {name}; rebuild the plugin"));
        (found.ok_or_else(missing)?.call)(host, write, settings)
    }

    pub(crate) fn start(
        &self,
        host: &'static dyn Host,
        controller: &str,
        parent: Value,
        settings: &Value,
    ) -> Result<Box<dyn Running>> {
        let found = self.controllers.iter().find(|each| each.entry.name == Some(controller));
        let missing =
            || Error::new(Cause::Invalid, format!("no controller is called {controller}; rebuild the plugin"));
        (found.ok_or_else(missing)?.start)(host, parent, settings)
    }
}

fn without_unset(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| !field.is_null() && *field != json!([]));
    }
    object
}
