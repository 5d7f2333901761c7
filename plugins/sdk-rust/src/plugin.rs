//! A plugin: its controllers and its manifest.

use serde_json::{Value, json};

use crate::{
    controller::{Controller, Declaration},
    error::{Cause, Error, Result},
    host::Host,
    manifest::Entry,
    pass::{Pass, Running},
    settings,
};

/// Makes this crate a plugin with these controllers: `plugin!(Sites)`, or `plugin!(Sites, Backups)`.
///
/// The plugin's name, version and description are the crate's; `plugin!(name = "web", Sites)` gives another name.
/// Children are marked with the name, so do not change it once released. The macro also defines
/// `pub fn windlass_manifest() -> Value`, for tests.
#[macro_export]
macro_rules! plugin {
    (name = $name:expr, $($controller:ty),+ $(,)?) => {
        /// The manifest that this plugin gives to `windlass build`.
        pub fn windlass_manifest() -> $crate::__private::Value {
            __windlass_plugin().manifest()
        }

        fn __windlass_plugin() -> $crate::__private::Plugin {
            $crate::__private::Plugin::new($name, env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
                $(.controller::<$controller>())+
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
    ($($controller:ty),+ $(,)?) => {
        $crate::plugin!(name = env!("CARGO_PKG_NAME"), $($controller),+);
    };
}

type Start = fn(&'static dyn Host, Value, &Value) -> Result<Box<dyn Running>>;

struct Registered {
    entry: Entry,
    settings_schema: fn() -> Option<Value>,
    start: Start,
}

/// What [`plugin!`] builds.
pub struct Plugin {
    name: &'static str,
    version: &'static str,
    description: &'static str,
    controllers: Vec<Registered>,
}

impl Plugin {
    /// A plugin with no controller yet.
    pub fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        Self { name, version, description, controllers: Vec::new() }
    }

    /// Adds a controller.
    pub fn controller<C: Controller>(mut self) -> Self {
        let mut entry = Declaration::<C>::read().entry;
        entry.name.get_or_insert(self.name);
        let start: Start = |host, parent, settings| Ok(Box::new(Pass::<C>::start(host, parent, settings)?));
        self.controllers.push(Registered { entry, settings_schema: settings::schema::<C::Settings>, start });
        self
    }

    /// The manifest that the plugin gives to `windlass build`.
    ///
    /// # Panics
    /// If two controllers have different types of settings, other than `()`, or if an option for children is declared
    /// on a kind that is not written.
    pub fn manifest(&self) -> Value {
        let mut schemas: Vec<_> = self.controllers.iter().filter_map(|each| (each.settings_schema)()).collect();
        schemas.dedup();
        assert!(schemas.len() <= 1, "a plugin has one set of settings: give every controller the same type, or ()");
        let entries = || self.controllers.iter().map(|controller| &controller.entry);
        assert!(!entries().any(Entry::has_misplaced_options), "`adopt` and `take_fields_from` go only with `writes`");
        let mut crds: Vec<Value> = Vec::new();
        for crd in entries().flat_map(|entry| &entry.crds).map(|crd| crd()) {
            if crds.iter().all(|known| known["metadata"]["name"] != crd["metadata"]["name"]) {
                crds.push(crd);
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
        }))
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
