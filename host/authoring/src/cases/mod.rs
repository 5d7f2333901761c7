//! Test cases as folders of plain files. `docs/testing-plugins.md` describes them.

mod case;
mod folder;
mod record;
mod run;
mod save;

pub use self::{
    case::{Case, Outcome, Report, settings},
    folder::Error,
    run::Flaw,
    save::{SaveOptions, Saved, save},
};
