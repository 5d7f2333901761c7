//! Runs a case and compares what the plugin does with `expected.yaml`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use windlass_core::plugin::{manifest::Manifest, settings::Settings};
use windlass_engine::Revision;
use windlass_sandbox::Plugin;

use super::{
    folder::{CASE, EXPECTED, Error, OBJECTS, SETTINGS, at, entries, file, unread_file},
    record,
    run::{self, Flaw},
};
use crate::{
    difference::{self, FieldChange},
    documents,
    simulation::{Simulation, Step, Validation},
};

const HEADER: &str = "# Written by `windlass test --update`. A value of <any> matches anything.\n";

pub struct Case {
    pub folder: PathBuf,
}

pub enum Outcome {
    Passed,
    Updated,
    NoExpectation,
    /// Unknown fields, and rules that matched nothing.
    Typos(Vec<String>),
    Flawed(Vec<Flaw>),
    /// For each step that differs, its description and the changes from the expected to the actual.
    Differs(Vec<(String, Vec<FieldChange>)>),
}

pub struct Report {
    pub outcome: Outcome,
    /// What failed in the first passes. A case may well expect it.
    pub failures: Vec<String>,
    /// The writes that hooks refused, which a case may expect too.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
}

impl Case {
    /// The case in `folder`, or those in the folders below it, by name.
    pub fn find(folder: &Path) -> Result<Vec<Self>, Error> {
        if file(folder, OBJECTS).is_some() {
            return Ok(vec![Self { folder: folder.to_owned() }]);
        }
        if let Some(unread) = unread_file(folder, &[SETTINGS])? {
            return Err(at(&unread)(
                "this folder has no objects.yaml, so it is no case; rename the file or move it away",
            ));
        }
        let mut cases = Vec::new();
        for folder in entries(folder)?.into_iter().filter(|path| path.is_dir()) {
            // A link is followed to a case but no further, since it may lead round in a circle.
            if !folder.is_symlink() || file(&folder, OBJECTS).is_some() {
                cases.extend(Self::find(&folder)?);
            }
        }
        Ok(cases)
    }

    /// With `update`, what the plugin does becomes the expectation, unless the plugin is flawed.
    pub async fn run(&self, plugin: &Plugin, update: bool) -> Result<Report, Error> {
        self.run_and_edit(plugin, update, &|_| {}).await
    }

    /// `edit` sees each step's record before it is compared or written.
    pub(super) async fn run_and_edit(
        &self,
        plugin: &Plugin,
        update: bool,
        edit: &dyn Fn(&mut Value),
    ) -> Result<Report, Error> {
        if let Some(unread) = unread_file(&self.folder, &[OBJECTS, SETTINGS, CASE])? {
            let cause = "a case reads only objects.yaml, settings.yaml, case.yaml and expected.yaml; rename this file or move it away";
            return Err(at(&unread)(cause));
        }
        let steps_file = file(&self.folder, CASE);
        let first = steps_file.as_deref().map(Step::read).transpose()?.unwrap_or_default();
        let steps_file = steps_file.as_ref().unwrap_or(&self.folder);
        let steps: Vec<_> = [&first].into_iter().chain(first.then.iter().flatten()).collect();
        let revision =
            Revision { plugin: plugin.clone(), settings: settings(plugin.manifest(), &self.folder, &first)? };
        let objects = Vec::from_iter(file(&self.folder, OBJECTS));
        let play = async |seed| {
            let mut simulation = Simulation::load(revision.clone(), &objects, "default")?;
            let played = run::play(&mut simulation, &steps, seed).await.map_err(at(steps_file))?;
            if !played.ran {
                return Err(at(&self.folder)(simulation.lack_of_parents()));
            }
            Ok::<_, Error>((played, simulation))
        };
        let (run::Played { mut records, flaws, failures, refusals, mut warnings, .. }, simulation) = play(0).await?;
        let mut typos: Vec<_> = simulation.typos.iter().cloned().chain(simulation.unmatched_rules()).collect();
        warnings.extend(simulation.warnings);
        if first.validate == Some(Validation::Warn) {
            warnings.append(&mut typos);
        }
        let outcome = if !typos.is_empty() {
            Outcome::Typos(typos)
        } else if flaws.is_empty() {
            let others = play(u64::MAX / 2).await?.0.records;
            records.iter_mut().zip(&others).for_each(|(record, other)| record::blur(record, other));
            records.iter_mut().for_each(edit);
            self.compare(records, &steps, update)?
        } else {
            Outcome::Flawed(flaws)
        };
        Ok(Report { outcome, failures, refusals, warnings })
    }

    fn compare(&self, mut records: Vec<Value>, steps: &[&Step], update: bool) -> Result<Outcome, Error> {
        let path = self.folder.join(EXPECTED);
        let expected = match path.exists().then(|| documents::read_value(&path)) {
            Some(Ok(expected)) => split(expected),
            // An update would lose the wildcards in it.
            Some(Err(error)) => {
                return Err(
                    documents::Error { cause: format!("{}; fix or delete the file", error.cause), ..error }.into()
                );
            }
            None if update => Vec::new(),
            None => return Ok(Outcome::NoExpectation),
        };
        records.iter_mut().zip(&expected).for_each(|(record, expected)| record::keep_wildcards(record, expected));
        if records == expected {
            return Ok(Outcome::Passed);
        }
        if update {
            fs::write(&path, HEADER.to_owned() + &documents::to_yaml(&join(records))).map_err(at(&path))?;
            return Ok(Outcome::Updated);
        }
        let differences = (0..records.len().max(expected.len())).filter_map(|index| {
            let [expected, actual] = [&expected, &records].map(|list| list.get(index).unwrap_or(&Value::Null));
            let description = steps.get(index).and_then(|step| step.description.as_ref());
            let title = format!("step {}{}", index + 1, description.map(|it| format!(": {it}")).unwrap_or_default());
            (expected != actual).then(|| (title, difference::between(expected, actual)))
        });
        Ok(Outcome::Differs(differences.collect()))
    }
}

/// The settings that the case in `folder` starts with: those of its first step, of its own file, or of the one above.
pub fn settings(manifest: &Manifest, folder: &Path, first: &Step) -> Result<Settings, Error> {
    let (given, source) = match (&first.settings, file(folder, SETTINGS).or_else(|| file(&folder.join(".."), SETTINGS)))
    {
        (Some(settings), _) => (settings.clone(), file(folder, CASE)),
        (None, Some(file)) => (documents::read_value(&file)?, Some(file)),
        (None, None) => (Value::Null, None),
    };
    Settings::check(manifest, given).map_err(at(source.as_deref().unwrap_or(folder)))
}

/// The first step's record, with the others under `then` as in `case.yaml`.
fn join(mut records: Vec<Value>) -> Value {
    let mut first = records.remove(0);
    if !records.is_empty() {
        first["then"] = records.into();
    }
    first
}

fn split(mut first: Value) -> Vec<Value> {
    let later = match first.as_object_mut().and_then(|fields| fields.remove("then")) {
        Some(Value::Array(later)) => later,
        other => Vec::from_iter(other),
    };
    [first].into_iter().chain(later).collect()
}
