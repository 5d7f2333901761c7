//! Crates that authors reach for.

use super::*;

#[test]
fn rand_and_uuid_work_in_a_new_project_and_follow_the_seed() {
    let project = new_project("raffle", "rust");
    let mut add = with_toolchain(Command::new(repo("scripts/wasm-cargo")), &project);
    run(add.args(["add", "rand", "uuid", "--features", "uuid/v4"])).succeeds();
    let drawn =
        r#"{"number": rand::random::<u64>().to_string(), "id": uuid::Uuid::new_v4().to_string(), "text": text}"#;
    edit(&project.join("src/lib.rs"), r#"{"page.txt": text}"#, drawn);
    run(&mut windlass_in(&project, &["build"])).succeeds();

    let draw = |seed| {
        let printed = run(&mut windlass_in(&project, &["render", "dist/raffle.wasm", "sample.yaml", "--seed", seed]));
        printed.documents().remove(0)["data"].clone()
    };
    let (first, second) = (draw("1"), draw("2"));
    assert_eq!(first.text("/id").len(), 36);
    assert!(first["number"] != second["number"] && first["id"] != second["id"], "{first} {second}");
    assert_eq!(draw("1"), first);
}
