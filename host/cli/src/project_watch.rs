//! A project folder that is built again whenever its sources change.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use windlass_authoring::build::{Error, Language, Options, Project, Sources};
use windlass_sandbox::Sandbox;

use crate::sdks::SDKS;

const POLL: Duration = Duration::from_millis(250);

pub struct ProjectWatch {
    project: Project,
    main: Option<String>,
    sandbox: Sandbox,
    /// As they were before the last build began, so that a save during a build brings another.
    sources: Sources,
}

impl ProjectWatch {
    /// Builds until it succeeds, and returns the plugin file too. It gives up on what no save can cure.
    pub async fn start(dir: &Path, main: Option<String>, sandbox: &Sandbox) -> Result<(Self, PathBuf), Error> {
        let project = Project::open(dir)?;
        let mut watch = Self { sources: project.sources(), project, main, sandbox: sandbox.clone() };
        loop {
            match watch.build(None).await {
                Ok(file) => return Ok((watch, file)),
                Err(error) if error.is_in_sources() => {
                    tracing::error!(%error, "build failed; waiting for a change");
                    watch.next_change().await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Every build goes to the one file that the host watches, even if the plugin is renamed.
    pub async fn keep_building(mut self, file: PathBuf) -> Infallible {
        loop {
            self.next_change().await;
            if let Err(error) = self.build(Some(&file)).await {
                tracing::error!(%error, "build failed; the last good one keeps running");
            }
        }
    }

    async fn build(&self, file: Option<&Path>) -> Result<PathBuf, Error> {
        tracing::info!(project = %self.project.dir().display(), "building");
        let crds = file.filter(|_| self.project.language() != Language::Go).map(|file| file.with_file_name("crds"));
        let options = Options {
            output: file.map(Path::to_owned),
            crds,
            main: self.main.clone(),
            go_shim: SDKS.go,
            ..Options::default()
        };
        Ok(self.project.build(&self.sandbox, &options).await?.file)
    }

    /// Waits until the sources have changed and then stayed the same for a moment, as after saving several files.
    async fn next_change(&mut self) {
        let mut before = self.sources.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let now = tokio::task::block_in_place(|| self.project.sources());
            if now != self.sources && now == before {
                self.sources = now;
                return;
            }
            before = now;
        }
    }
}
