//! Finds the program that runs the manager.

use super::{
    Error,
    packages::{MANAGER, Package, Packages, list},
    tool::Go,
};
use crate::build;

/// Returns its import path.
pub async fn find(go: &Go, module: &str, given: Option<&str>) -> Result<String, build::Error> {
    if let Some(given) = given {
        let is_folder = !given.starts_with(['.', '/']) && go.dir.join(given).is_dir();
        let pattern = if is_folder { format!("./{given}") } else { given.into() };
        let found = list(go, &["--", &pattern], None).await?;
        return Ok(check(&found).map_err(|problem| Error::NotMain { package: given.into(), problem })?);
    }
    // The usual places come first, so that the dependencies of other programs are not downloaded.
    for pattern in ["./cmd", "."].into_iter().filter(|folder| go.dir.join(folder).is_dir()) {
        if let [main] = &managers(&Packages::of(go, pattern, None).await?, module)[..] {
            return Ok(main.clone());
        }
    }
    Ok(choose(&Packages::of(go, "./...", None).await?, module)?)
}

fn check(found: &[Package]) -> Result<String, String> {
    match found {
        [package] if package.name == "main" && package.is_own() => Ok(package.import_path.clone()),
        [Package { error: Some(problem), .. }] => Err(problem.err.clone()),
        [_] => Err("it is not a main package of this project".into()),
        _ => Err(format!("it matches {} packages", found.len())),
    }
}

fn managers(packages: &Packages, module: &str) -> Vec<String> {
    let is_main = |it: &&Package| it.name == "main" && it.module.as_ref().is_some_and(|it| it.path == module);
    let mains = packages.iter().filter(is_main).map(|package| package.import_path.clone());
    mains.filter(|main| packages.chain(main, MANAGER).is_some()).collect()
}

pub(super) fn choose(packages: &Packages, module: &str) -> Result<String, Error> {
    let mut found = managers(packages, module);
    if found.len() > 1 {
        return Err(Error::SeveralMains(found.iter().map(|main| main.replacen(module, ".", 1)).collect()));
    }
    found.pop().ok_or_else(|| no_manager(packages))
}

/// A package that did not load may be what imports the manager.
pub(super) fn no_manager(packages: &Packages) -> Error {
    match packages.iter().find_map(|package| package.error.as_ref()) {
        Some(problem) if problem.pos.is_empty() => Error::Unloadable(problem.err.clone()),
        Some(problem) => Error::Unloadable(format!("{}: {}", problem.pos, problem.err)),
        None => Error::NoRuntime,
    }
}
